import math

import numpy as np
import pytest

import volery
from volery.simulation.task import Trace

pytest.importorskip("rosbags", reason='needs the extra "ros"')
mcap = pytest.importorskip("mcap.reader", reason='needs the extra "test"')
decoder = pytest.importorskip("mcap_ros2.decoder", reason='needs the extra "test"')


def read(path):
    """By the MCAP project's own reader, which decodes with the definitions that the file carries."""
    topics = {}
    with path.open("rb") as file:
        reader = mcap.make_reader(file, decoder_factories=[decoder.DecoderFactory()], validate_crcs=True)
        assert reader.get_header().profile == "ros2"
        for _, channel, record, message in reader.iter_decoded_messages():
            topics.setdefault(channel.topic, []).append((record.log_time, message))
    return topics


def test_a_flight_reads_back_with_its_places_headings_and_columns(tmp_path):
    trace = volery.simulate(
        "builtin:weave", tmp_path / "f.MCAP", settings={"task.duration": 1, "task.spin": 1}
    )
    topics = read(tmp_path / "f.MCAP")
    assert [path.name for path in tmp_path.iterdir()] == ["f.MCAP"]
    assert all(topic == "/tf" or topic.startswith("/volery/") for topic in topics)
    for drone in range(3):
        times, poses = zip(*topics[f"/volery/drone{drone}/pose"], strict=True)
        assert list(times) == [50_000_000 * tick for tick in range(21)]
        assert [p.header.stamp.sec * 10**9 + p.header.stamp.nanosec for p in poses] == list(times)
        places = [(p.pose.position.x, p.pose.position.y, p.pose.position.z) for p in poses]
        np.testing.assert_array_equal(places, trace.positions[:, drone])
        headings = [2 * math.atan2(p.pose.orientation.z, p.pose.orientation.w) for p in poses]
        np.testing.assert_allclose(headings, trace.columns["heading"][:, drone], atol=1e-6)
        np.testing.assert_array_equal(
            [m.data for _, m in topics[f"/volery/drone{drone}/vx"]], trace.columns["vx"][:, drone]
        )


def test_a_long_trace_of_many_drones_with_gaps_and_odd_names(tmp_path, monkeypatch):
    from volery.deploy.ros import bag

    monkeypatch.setattr(bag, "_CHUNK_BYTES", 1)
    monkeypatch.setattr(bag, "_FEWEST_MOMENTS", 2)
    positions = np.random.default_rng(0).normal(size=(5, 102, 3))
    late = np.where(np.arange(5)[:, None] < 3, np.nan, np.ones((5, 102)))
    bag.write_bag(
        tmp_path / "f.mcap", Trace(np.arange(5) * 0.75, positions, {"2 b/é": late, "pose": late * np.nan})
    )
    topics = read(tmp_path / "f.mcap")
    assert [(time, m.data) for time, m in topics["/volery/drone7/_2_b__"]] == [
        (2_250_000_000, 1),
        (3 * 10**9, 1),
    ]
    for (time, tree), places in zip(topics["/tf"], positions, strict=True):
        assert [t.child_frame_id for t in tree.transforms] == [f"volery/drone{n}" for n in range(102)]
        assert {(t.header.frame_id, t.header.stamp.sec, t.transform.rotation.w) for t in tree.transforms} == {
            ("map", time // 10**9, 1)
        }
        moves = [t.transform.translation for t in tree.transforms]
        np.testing.assert_array_equal([(v.x, v.y, v.z) for v in moves], places)


def test_a_bag_is_indexed_and_counted_as_if_rosbags_had_stored_each_message(tmp_path, monkeypatch):
    from mcap.records import MessageIndex
    from mcap.stream_reader import StreamReader
    from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
    from rosbags.typesys import Stores, get_typestore

    from volery.deploy.ros import bag

    random = np.random.default_rng(0)
    gappy = np.where(random.random((40, 3)) < 0.5, np.nan, 1.0)
    trace = Trace(2 + np.arange(40) / 8, random.normal(size=(40, 3, 3)), {"gappy": gappy})
    bag.write_bag(tmp_path / "ours.mcap", trace)
    writer = Writer(tmp_path / "bag", version=8, storage_plugin=StoragePlugin.MCAP)
    writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
    with (tmp_path / "ours.mcap").open("rb") as file, writer:
        reader, store = mcap.make_reader(file), get_typestore(Stores.ROS2_HUMBLE)
        summary = reader.get_summary()
        connections = {
            number: writer.add_connection(each.topic, summary.schemas[each.schema_id].name, typestore=store)
            for number, each in summary.channels.items()
        }
        for _, channel, message in reader.iter_messages():
            writer.write(connections[channel.id], message.log_time, message.data)

    def contents(path):
        with path.open("rb") as file:
            records = list(StreamReader(file, emit_chunks=True).records)
            file.seek(0)
            reader = mcap.make_reader(file)
            indexes = {each.channel_id: each.records for each in records if isinstance(each, MessageIndex)}
            return indexes, reader.get_summary().statistics, list(reader.iter_metadata())

    assert contents(tmp_path / "ours.mcap") == contents(tmp_path / "bag" / "bag.mcap")

    monkeypatch.setattr(bag, "_CHUNK_BYTES", 1)
    bag.write_bag(tmp_path / "ours.mcap", trace)
    assert contents(tmp_path / "ours.mcap")[2] == contents(tmp_path / "bag" / "bag.mcap")[2]
    with (tmp_path / "ours.mcap").open("rb") as file:
        chunks = mcap.make_reader(file).get_summary().chunk_indexes
    spans = [(chunk.message_start_time / 1e9, chunk.message_end_time / 1e9) for chunk in chunks]
    assert spans == [(2, 3.875), (4, 5.875), (6, 6.875)]


def test_a_bag_replaces_one_of_ours_but_no_recording(tmp_path):
    path = tmp_path / "flight.mcap"
    for _ in range(2):
        volery.simulate("builtin:follow-link", path, settings={"task.duration": 1})
    path.write_bytes(recording := path.read_bytes().replace(b"/volery/", b"/mavros/"))
    with pytest.raises(volery.InputError, match="already holds something else"):
        volery.simulate("builtin:follow-link", path, settings={"task.duration": 1})
    assert path.read_bytes() == recording
