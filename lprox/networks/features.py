"""The small digit classifier whose last hidden layer gives the SVM its features."""

from torch import Tensor, nn

from lprox.networks.network import Network

FEATURES = 50


class DigitFeatures(Network):
    """Maps N×1×28×28 digits in [0, 1] to 50 features, and those to ten class scores."""

    architecture = "digit-features"

    def __init__(self) -> None:
        super().__init__()
        self.config = {}
        self.features = nn.Sequential(
            *(nn.Conv2d(1, 8, 5), nn.MaxPool2d(2), nn.ReLU()),
            *(nn.Conv2d(8, 16, 5), nn.MaxPool2d(2), nn.ReLU()),
            *(nn.Flatten(), nn.Linear(16 * 4 * 4, FEATURES), nn.ReLU()),
        )
        self.classify = nn.Linear(FEATURES, 10)

    def forward(self, digits: Tensor) -> Tensor:
        return self.classify(self.features(digits))
