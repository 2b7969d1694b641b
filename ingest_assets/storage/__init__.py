"""The home folder and its lock, and publishing folders by rename."""
