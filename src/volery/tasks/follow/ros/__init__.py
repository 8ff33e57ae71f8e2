"""A chain of followers over ROS 2."""
