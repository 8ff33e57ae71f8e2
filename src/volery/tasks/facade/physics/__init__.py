"""The facade task in MuJoCo and Gazebo."""
