"""A swarm, or a chain of followers, over ROS 2."""
