"""Problems, operators, priors and methods for imaging, and the one loop that runs them."""
