"""The methods. Every module here is imported when the registry is first used."""
