from tests.deploy.physics.simulators import mujoco, simulator

__all__ = ["mujoco", "simulator"]
