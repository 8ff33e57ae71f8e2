import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from tests.deploy.ros.wire import Wire
from volery.deploy.ros.autopilot import Battery, Odometry, Sensors, Setpoints
from volery.deploy.ros.messages import BATTERY, blank, fill, xyz
from volery.deploy.ros.settings import Ros
from volery.tasks.follow.ros.radio import RadioMessage

POSE, TWIST, IMU = "geometry_msgs/msg/PoseStamped", "geometry_msgs/msg/TwistStamped", "sensor_msgs/msg/Imu"
TOPICS = {
    "mavros": (
        "/d/mavros/local_position/pose",
        "/d/mavros/local_position/velocity_body",
        "/d/mavros/imu/data",
    ),
    "aerostack2": ("/d/self_localization/pose", "/d/self_localization/twist", "/d/sensor_measurements/imu"),
}
FACING_NORTH = Odometry((4.0, 5.0, 1.25), math.pi / 2, (0.0, 0.0, 0.0), (0.0, 0.0, 0.0), 0.0)


def pose(attitude):
    message = blank(POSE)
    fill(message.pose.position, (4, 5, 6))
    fill(message.pose.orientation, attitude)
    return message


def sense(stack, attitude, velocity=(0, 0, 0), force=(0, 0, 9.81), rates=(0, 0, 0)):
    wire = Wire()
    sensors = Sensors(wire, Ros(stack=stack), "d", level=True)
    twist, imu = blank(TWIST), blank(IMU)
    fill(twist.twist.linear, velocity)
    fill(imu.linear_acceleration, force)
    fill(imu.angular_velocity, rates)
    for topic, message in zip(TOPICS[stack], (pose(attitude), twist, imu), strict=True):
        wire.publish(topic, message)
    return wire, sensors


@pytest.mark.parametrize("stack", TOPICS)
@given(yaw=st.floats(-3.1, 3.1), pitch=st.floats(-0.6, 0.6), roll=st.floats(-0.6, 0.6))
def test_a_tilted_and_turned_body_is_levelled(stack, yaw, pitch, roll):
    attitude = Rotation.from_euler("ZYX", [yaw, pitch, roll])
    velocity, acceleration = np.array([0.3, -0.7, 0.1]), np.array([1.1, 0.4, -0.2])
    in_body = attitude.inv().apply([velocity, acceleration + np.array([0, 0, 9.81]), [0, 0, 0.25]])
    odometry = sense(stack, attitude.as_quat(), *in_body)[1].read()
    assert odometry.position == (4, 5, 6)
    assert [odometry.heading, odometry.yaw_rate] == pytest.approx([yaw, 0.25])
    assert [*odometry.velocity, *odometry.acceleration] == pytest.approx([*velocity, 1.1, 0.4, 0])


def test_an_imu_that_points_forward_right_and_down_is_turned_over():
    wire, sensors = sense("aerostack2", (0, 0, 0, 1), force=(1, -2, -9.81), rates=(0, 0, -0.5))
    for _ in range(5):
        odometry = sensors.read()
    assert [*odometry.acceleration, odometry.yaw_rate] == pytest.approx([1, 2, 0, 0.5])
    shaken = wire.latest(TOPICS["aerostack2"][2])
    shaken.linear_acceleration.z = 3.0
    wire.publish(TOPICS["aerostack2"][2], shaken)
    assert sensors.read().yaw_rate == 0.5


@pytest.mark.parametrize("missing", ["linear_acceleration_covariance", "angular_velocity_covariance"])
def test_what_an_imu_marks_as_not_measured_is_no_reading(missing):
    wire, sensors = sense("mavros", (0, 0, 0, 1))
    imu = wire.latest(TOPICS["mavros"][2])
    getattr(imu, missing)[0] = -1
    wire.publish(TOPICS["mavros"][2], imu)
    assert sensors.read() is None
    assert "/d/mavros/imu/data has no acceleration" in sensors.fault


@pytest.mark.parametrize(
    ("stack", "reports", "charge"),
    [
        ("aerostack2", [("", 35.0)], 0.35),
        ("aerostack2", [("", 0.9)], 0.009),
        ("mavros", [("id0", 0.35), ("id0", -0.01), ("id0", math.nan)], 0.35),
        ("mavros", [("id0", 0.2), ("id1", 0.9)], 0.2),
        ("mavros", [("id0", 0.2), ("id0", 0.9)], 0.9),
        ("crazyswarm2", [], 1),
    ],
)
def test_the_charge_is_that_of_the_emptiest_battery_on_the_stacks_own_scale(stack, reports, charge):
    wire = Wire()
    battery, message = Battery(wire, Ros(stack=stack, battery_topic="/{drone}/b"), "d"), blank(BATTERY)
    for message.location, message.percentage in reports:
        wire.publish("/d/b", message)
    wire.now = 1
    assert battery.charge() == pytest.approx(charge)


def test_a_drone_that_faces_north_and_flies_east_says_that_it_flies_to_its_right():
    radio = RadioMessage.of(FACING_NORTH._replace(velocity=(1.0, 0.0, 0.0), acceleration=(0.0, 2.0, 0.0)))
    assert [*radio.velocity, *radio.acceleration] == pytest.approx([0, -1, 2, 0])


def test_a_crazyflie_logs_in_the_world_frame_in_gs_and_degrees():
    wire = Wire()
    sensors = Sensors(wire, Ros(stack="crazyswarm2"), "d", level=True)
    log = blank("crazyflie_interfaces/msg/LogDataGeneric")
    log.values = [0.5, -0.25, 0.125, 0.1, -0.2, 90]
    wire.publish("/d/pose", pose(Rotation.from_euler("z", 2).as_quat()))
    wire.publish("/d/motion", log)
    _, heading, velocity, acceleration, yaw_rate = sensors.read()
    assert [heading, *velocity, yaw_rate] == pytest.approx([2, 0.5, -0.25, 0.125, math.pi / 2])
    assert acceleration == pytest.approx([0.981, -1.962, 0])
    log.values = [0.5]
    wire.publish("/d/motion", log)
    assert sensors.read() is None


@pytest.mark.parametrize(
    "fault", [{"attitude": (0, 0, 0, 0)}, {"attitude": (0, 0, math.nan, 1)}, {"velocity": (math.inf, 0, 0)}]
)
def test_an_unsound_message_is_no_reading(fault):
    assert sense("mavros", **{"attitude": (0, 0, 0, 1)} | fault)[1].read() is None


def test_a_reading_goes_stale_and_the_silent_topic_is_named():
    wire, sensors = sense("mavros", (0, 0, 0, 1))
    assert sensors.read()
    wire.now = 0.29
    assert sensors.read()
    wire.now = 0.31
    wire.publish(TOPICS["mavros"][0], pose((0, 0, 0, 1)))
    wire.publish(TOPICS["mavros"][1], blank(TWIST))
    assert sensors.read() is None
    assert sensors.fault == "nothing on /d/mavros/imu/data"


def commanded(stack, level, topic, **settings):
    wire = Wire()
    setpoints = Setpoints(wire, Ros(stack=stack, **settings), "d", level)
    setpoints.hover()
    assert not any(wire.sent.values()), "a drone that was never heard gets no command"
    setpoints.fly((0.5, 0.25, 0.0 if level else 0.125), FACING_NORTH)
    flying = wire.latest(topic)
    setpoints.hover()
    return flying, wire.latest(topic)


@pytest.mark.parametrize(
    ("stack", "topic", "frame"),
    [
        ("mavros", "/d/mavros/setpoint_velocity/cmd_vel", "map"),
        ("aerostack2", "/d/motion_reference/twist", "earth"),
    ],
)
def test_a_twist_is_east_north_up_whatever_the_heading(stack, topic, frame):
    flying, hovering = commanded(stack, False, topic)
    assert type(flying).__idl_typename__ == "geometry_msgs::msg::dds_::TwistStamped_"
    assert (flying.header.frame_id, xyz(flying.twist.linear)) == (frame, (0.5, 0.25, 0.125))
    assert xyz(flying.twist.angular) == xyz(hovering.twist.linear) == (0, 0, 0)


def test_a_crazyflie_follower_gets_forward_and_left_at_the_height_it_had():
    flying, hovering = commanded("crazyswarm2", True, "/d/cmd_hover")
    assert [flying.vx, flying.vy, flying.yaw_rate, flying.z_distance] == pytest.approx([0.25, -0.5, 0, 1.25])
    assert [hovering.vx, hovering.vy, hovering.z_distance] == [0, 0, 1.25]
    assert commanded("crazyswarm2", True, "/d/cmd_hover", height=0.5)[0].z_distance == 0.5


def test_a_crazyflie_cleaner_gets_a_world_velocity():
    flying, hovering = commanded("crazyswarm2", False, "/d/cmd_velocity_world")
    assert (xyz(flying.vel), flying.yaw_rate, xyz(hovering.vel)) == ((0.5, 0.25, 0.125), 0, (0, 0, 0))
