"""One flight, written as each maker's software would. SciPy turns its frames, not the readers' formulas."""

import struct
import zlib
from types import SimpleNamespace

import numpy as np
from scipy.spatial.transform import Rotation

G = 9.81
LAG = 0.3
ENU_TO_NED = Rotation.from_matrix([[0, 1, 0], [1, 0, 0], [0, 0, -1]])
FLU_TO_FRD = Rotation.from_euler("x", np.pi)


def flight(seconds=30.0, rate=100, phase=0.0, centre=(0.0, 0.0, 1.0)):
    """A turning, tilting drone on a Lissajous curve. East-north-up and forward-left-up; arrays are (times, 3)."""
    t = np.arange(0, seconds, 1 / rate)
    speeds, sizes = np.array([[0.9, 1.3, 0], [0.37, 0.53, 0]]), np.array([[0.5, 0.4, 0], [0.6, 0.5, 0]])
    angles = speeds * (t[:, None, None] + phase) + phase
    position = centre + (sizes * np.sin(angles)).sum(1)
    velocity, acceleration = (
        (sizes * speeds * np.cos(angles)).sum(1),
        -(sizes * speeds**2 * np.sin(angles)).sum(1),
    )
    heading, yaw_rate = 2.5 + phase + 0.1 * t + 0.3 * np.sin(0.6 * t), 0.1 + 0.18 * np.cos(0.6 * t)
    level = Rotation.from_euler("z", heading[:, None])
    # It also leans into a wind, so that the accelerometer's x and y are far from the acceleration.
    lean = level.inv().apply(acceleration) / G + [0.1, 0.06, 0]
    attitude = Rotation.from_euler("ZYX", np.column_stack([heading, lean[:, 0], -lean[:, 1]]))
    return SimpleNamespace(
        t=t + 12,
        position=position,
        velocity=velocity,
        acceleration=acceleration,
        command=velocity + LAG * acceleration,
        level=level,
        attitude=attitude,
        yaw_rate=yaw_rate,
        force=attitude.inv().apply(acceleration + np.array([0, 0, G])),
    )


def pair(**options):
    """A follower, its leader, and the ranges between them."""
    own, leader = flight(**options), flight(phase=2.0, centre=(2.5, 1, 1), **options)
    return own, leader, np.linalg.norm(leader.position - own.position, axis=1)


def level_motion(drone):
    """As the `own_` columns."""
    vectors = [drone.level.inv().apply(x)[:, :2] for x in (drone.velocity, drone.acceleration)]
    return np.column_stack([*vectors, drone.yaw_rate])


def named(names, table):
    return dict(zip(names.split(), np.transpose(table), strict=False))


def write_csv(path, columns):
    np.savetxt(
        path, np.column_stack(list(columns.values())), "%.10g", ",", header=",".join(columns), comments=""
    )
    return path


def crazyflie_variables(drone, compressed=False):
    yaw, pitch, roll = drone.attitude.as_euler("ZYX", degrees=True).T
    variables = named("posCtl.targetVX posCtl.targetVY", drone.level.inv().apply(drone.command))
    if compressed:
        table = np.column_stack(
            [drone.position, drone.velocity[:, :2], drone.acceleration[:, :2], drone.yaw_rate]
        )
        names = " ".join(
            f"stateEstimateZ.{name}" for name in ("x", "y", "z", "vx", "vy", "ax", "ay", "rateYaw")
        )
        return variables | named(names, np.round(1000 * table)) | {"stabilizer.yaw": yaw}
    return (
        variables
        | named("stateEstimate.vx stateEstimate.vy", drone.velocity)
        | {"stateEstimate.z": drone.position[:, 2], "stateEstimate.roll": roll, "stateEstimate.pitch": -pitch}
        | {"stateEstimate.yaw": yaw, "gyro.z": np.degrees(drone.yaw_rate)}
        | named("acc.x acc.y acc.z", drone.force / G)
    )


def write_cfclient(folder, t, variables):
    """Blocks of six variables."""
    folder.mkdir()
    names = list(variables)
    for first in range(0, len(names), 6):
        block = {
            "Timestamp": np.round(t * 1000),
            **{name: variables[name] for name in names[first : first + 6]},
        }
        write_csv(folder / f"block{first}-20270102T10-00-00.csv", block)
    return folder


def write_sd_card(path, t, variables, version=2):
    data = struct.pack("<BHH", 0xBC, version, 2) + struct.pack("<H", 7) + b"other\0\1\0mode(B)\0"
    data += struct.pack("<H", 0xFFFF) + b"fixedFrequency\0" + struct.pack("<H", len(variables))
    data += b"".join(f"{name}(f)\0".encode() for name in variables)
    stamp, ticks = ("Q", 1e6) if version == 2 else ("I", 1e3)
    rows = [struct.pack(f"<H{stamp}B", 7, 0, 1)]
    for time, *row in zip(t, *variables.values(), strict=True):
        rows.append(struct.pack(f"<H{stamp}{len(row)}f", 0xFFFF, round(time * ticks), *row))
    data += b"".join(rows)
    path.write_bytes(data + struct.pack("<I", zlib.crc32(data)))
    return path


def write_px4(path, own, leader, ranges):
    def message(kind, body):
        return struct.pack("<HB", len(body), ord(kind)) + body

    ones, q = np.ones(len(own.t)), (ENU_TO_NED * own.attitude * FLU_TO_FRD).as_quat(scalar_first=True)
    gyro = np.column_stack([0 * ones, 0 * ones, own.yaw_rate])
    topics = {
        "vehicle_local_position": (10, "vx vy vz v_xy_valid", [ENU_TO_NED.apply(own.velocity), ones]),
        "vehicle_local_position_setpoint": (10, "vx vy vz", [ENU_TO_NED.apply(own.command)]),
        "vehicle_attitude": (5, "[4] q", [q]),
        "vehicle_land_detected": (100, "landed", [0 * ones]),
        "sensor_combined": (
            1,
            "[3] gyro_rad [3] accelerometer_m_s2",
            [FLU_TO_FRD.apply(x) for x in (gyro, own.force)],
        ),
        "follow_target": (10, "vx vy vz", [ENU_TO_NED.apply(leader.velocity)]),
        "sensor_uwb": (10, "distance mac_dest", [ranges, ones]),
    }
    formats, data = [], []
    for number, (topic, (every, names, columns)) in enumerate(topics.items()):
        words = iter(names.split())
        fields = "".join(f"float{w} {next(words)};" if w[0] == "[" else f"float {w};" for w in words)
        formats.append(message("F", f"{topic}:uint64_t timestamp;{fields}".encode()))
        data.append(message("A", struct.pack("<BH", 0, number) + topic.encode()))
        for t, *row in np.column_stack([own.t, *columns])[::every]:
            data.append(message("D", struct.pack(f"<HQ{len(row)}f", number, round(t * 1e6), *row)))
    path.write_bytes(b"ULog\x01\x12\x35\x01" + bytes(8) + message("B", bytes(40)) + b"".join(formats + data))
    return path


def write_ardupilot(path, own, leader, ranges):
    def described(number, length, name, types, columns):
        return b"\xa3\x95\x80" + struct.pack(
            "<BB4s16s64s", number, length, *map(str.encode, (name, types, columns))
        )

    ones, command = np.ones(len(own.t)), ENU_TO_NED.apply(own.command)
    yaw, pitch, roll = (ENU_TO_NED * own.attitude * FLU_TO_FRD).as_euler("ZYX", degrees=True).T
    estimate = [roll, pitch, yaw % 360, ENU_TO_NED.apply(own.velocity), -own.position[:, 2]]
    imu = [-own.yaw_rate, FLU_TO_FRD.apply(own.force)]
    messages = [
        ("XKF1", 10, "C,Roll,Pitch,Yaw,VN,VE,VD,PD", [0 * ones, *estimate]),
        ("XKF1", 10, "C,Roll,Pitch,Yaw,VN,VE,VD,PD", [ones, *(-x for x in estimate)]),
        ("IMU", 4, "I,GyrZ,AccX,AccY,AccZ", [0 * ones, *imu]),
        ("PSCN", 10, "TVN", [command[:, 0]]),
        ("PSCE", 10, "TVE", [command[:, 1]]),
        ("FOLL", 10, "VelN,VelE,VelD", [ENU_TO_NED.apply(leader.velocity)]),
        ("BCN", 10, "Cnt,D0", [ones, ranges]),
    ]
    numbers, formats, data = {}, [described(0x80, 89, "FMT", "BBnNZ", "Type,Length,Name,Format,Columns")], []
    for name, every, columns, values in messages:
        number, count = numbers.setdefault(name, len(numbers) + 1), columns.count(",") + 1
        formats.append(described(number, 11 + 4 * count, name, "Q" + "f" * count, f"TimeUS,{columns}"))
        for t, *row in np.column_stack([own.t, *values])[::every]:
            data.append((t, -row[0], b"\xa3\x95" + struct.pack(f"<BQ{count}f", number, round(t * 1e6), *row)))
    path.write_bytes(b"".join(formats + [record for *_, record in sorted(data)]))
    return path


def write_bag(path, stack, own, leader=None, ranges=None, storage="MCAP", captured=False):
    """At 20 Hz. The drones are `one`, and `drone0` ahead of it."""
    from rosbags.rosbag2 import StoragePlugin, Writer
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    store = get_typestore(Stores.ROS2_HUMBLE)
    for kind, fields in {
        "LogDataGeneric": "uint32 timestamp\nfloat32[] values",
        "Hover": "float32 vx\nfloat32 vy\nfloat32 yaw_rate\nfloat32 z_distance",
    }.items():
        store.register(
            get_types_from_msg(f"std_msgs/Header header\n{fields}", f"crazyflie_interfaces/msg/{kind}")
        )
    make = SimpleNamespace(**{name.rpartition("/")[2]: kind for name, kind in store.types.items()})

    def topics(name, drone, n, header):
        def twist(vector):
            return make.Twist(make.Vector3(*vector), make.Vector3(0, 0, 0))

        attitude, velocity, nine, many = drone.attitude[n], drone.velocity[n], np.zeros(9), np.zeros(36)
        pose = make.Pose(make.Point(*drone.position[n]), make.Quaternion(*attitude.as_quat()))
        placed, body = make.PoseStamped(header, pose), twist(attitude.inv().apply(velocity))
        inertial = np.array([[0, 0, drone.yaw_rate[n]], drone.force[n]])
        gyro, force = FLU_TO_FRD.apply(inertial) if stack == "aerostack2" else inertial
        imu = make.Imu(header, pose.orientation, nine, make.Vector3(*gyro), nine, make.Vector3(*force), nine)
        # It is held until the next.
        command = drone.command[n : n + 6].mean(axis=0)
        wanted = make.TwistStamped(header, twist(command))
        if stack == "mavros":
            found = {
                "local_position/pose": placed,
                "local_position/velocity_body": make.TwistStamped(header, body),
            }
            found |= {"imu/data": imu, "setpoint_velocity/cmd_vel": wanted}
            found = {f"mavros/{topic}": message for topic, message in found.items()}
        elif stack == "aerostack2":
            found = {
                "self_localization/pose": placed,
                "self_localization/twist": make.TwistStamped(header, body),
            }
            found |= {"sensor_measurements/imu": imu, "motion_reference/twist": wanted}
        elif stack == "crazyswarm2":
            values = [*velocity, *drone.acceleration[n, :2] / G, np.degrees(drone.yaw_rate[n])]
            found = {"pose": placed, "motion": make.LogDataGeneric(header, 0, np.float32(values))}
            found["cmd_hover"] = make.Hover(header, *drone.level[n].inv().apply(command)[:2], 0, 1)
        else:
            moving = make.TwistWithCovariance(body if stack == "odometry" else twist(velocity), many)
            found = {"odom": make.Odometry(header, "base_link", make.PoseWithCovariance(pose, many), moving)}
            found |= {"imu": imu, "motion_reference/twist": wanted}
        found = {f"/{name}/{topic}": message for topic, message in found.items()}
        captures = [f"/vrpn_mocap/{name}/pose", f"/{name}/mavros/vision_pose/pose"] if captured else []
        return found | dict.fromkeys(captures, placed)

    with Writer(path, version=8, storage_plugin=StoragePlugin[storage]) as writer:
        connections = {}
        for n in range(0, len(own.t), 5):
            stamp = round(own.t[n] * 1e9)
            header = make.Header(make.Time(*divmod(stamp, 10**9)), "map")
            messages = topics("one", own, n, header)
            if leader:
                messages |= topics("drone0", leader, n, header)
                by_rank = make.Float32MultiArray(
                    make.MultiArrayLayout([], 0), np.float32([ranges[n], np.nan, 9])
                )
                single = make.Range(header, 0, 0, 0, 50, ranges[n])
                messages |= {"/one/ranges": by_rank} if captured else {"/one/range": single}
            for topic, message in messages.items():
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=store)
                writer.write(
                    connections[topic], stamp + 10**6, store.serialize_cdr(message, message.__msgtype__)
                )
    return path
