"""A cleaning fleet over ROS 2."""
