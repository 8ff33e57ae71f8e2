import pytest

import volery
from volery.support.errors import InputError

bus = pytest.importorskip("volery.deploy.ros.bus", reason='needs the extra "ros"')


@pytest.fixture(autouse=True)
def no_dds(monkeypatch):
    monkeypatch.setattr(bus, "Domain", lambda *_: pytest.fail("joined a DDS domain"))


@pytest.mark.parametrize(
    ("controller", "options", "message"),
    [
        ("follow-link", {"real": True}, "never meets real drones"),
        ("follow-link", {"real": True, "swarm": True}, "never meets real drones"),
        ("follow-link", {"drone": 0, "swarm": True}, "one process is one of"),
        ("follow-link", {"drone": 1, "out": "x.csv"}, "--out is the simulated swarm's"),
        ("follow-link", {"out": "x.bag"}, "should end in .csv or .mcap"),
        ("follow-link", {"drone": 3}, "between 0 and 2, not 3"),
        ("follow-link", {"drone": "-1"}, "between 0 and 2, not -1"),
        ("follow-link", {"drone": "drone_1"}, "Did you mean 'drone1'"),
        ("follow-link", {"traffic": True}, "only a cleaning fleet"),
        ("follow-link", {"settings": ["ros.stack=crazyswarm"]}, "Did you mean 'crazyswarm2'"),
        ("follow-link", {"settings": ["ros.pos_topic=/a"]}, "Did you mean 'pose_topic'"),
        ("follow-link", {"settings": ["ros.range_topic=/a b"]}, "range_topic: '/a b' should be words"),
        ("follow-link", {"settings": ["ros.radio_topic=/radio"]}, "should contain {drone}"),
        ("follow-link", {"settings": ["ros.imu_topic=/{drone}/range"]}, "should differ"),
        ("follow-link", {"settings": ['ros.names=["a", "b"]']}, "3 drones, but 2 are named"),
        ("follow-link", {"settings": ['ros.names=["a", "b", "a"]']}, "used once"),
        ("follow-link", {"settings": ["task.followers=200"]}, "119 processes at most"),
        ("greedy", {"settings": ['ros.names=["a", "traffic"]']}, "the traffic service's name"),
        ("follow-link", {"settings": ["ros.height=1"]}, "no effect; it needs ros.stack=crazyswarm2"),
        ("follow-link", {"settings": ["ros.origin=pad"]}, "no effect; it needs another task"),
        ("follow-link", {"settings": ["ros.leader_position=[1, 0]"]}, "no effect; it needs --real"),
        ("follow-link", {"drone": 1, "real": True, "settings": ["ros.speed=2"]}, "needs the simulated swarm"),
        ("follow-link", {"settings": ["ros.broadcast=true"]}, "needs a swarm's controller"),
        ("follow", {"settings": ["ros.range_topic=/uwb/{drone}"]}, "needs ros.broadcast=false"),
        (
            "follow",
            {"drone": 1, "real": True, "settings": ["task.formation=vee"]},
            "ros.broadcast=true",
        ),
        ("follow", {"settings": ["task.dropout={drone=1,at=5}"]}, "kill that drone's process"),
        ("planner", {}, "reads the true dirt"),
        ("greedy", {"drone": 0, "real": True}, "needs the real buildings"),
    ],
)
def test_bad_input_is_refused_before_any_domain_is_joined(controller, options, message):
    with pytest.raises(InputError, match=message):
        volery.ros(f"builtin:{controller}", **options)


def test_real_cleaners_need_a_margin_for_the_time_that_a_fault_takes_to_show(tmp_path):
    (site := tmp_path / "wall.toml").write_text("[[walls]]\nstart = [0, 0]\nend = [3, 0]\nheight = 3\n")
    with pytest.raises(InputError, match=r"task\.margin should be at least 0\.6 m"):
        volery.ros("builtin:greedy", drone=0, real=True, settings={"task.site": site})


@pytest.mark.parametrize("ending", [".csv", ".mcap"])
@pytest.mark.parametrize("name", ["file/flight", "file/deeper/flight", "folder", "x" * 248])
def test_a_flight_that_could_not_be_written_is_not_flown(tmp_path, name, ending):
    (tmp_path / "file").touch()
    (tmp_path / f"folder{ending}").mkdir()
    with pytest.raises(InputError, match=r"cannot write|directory|folder;"):
        volery.ros("builtin:follow-link", out=tmp_path / f"{name}{ending}")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["file", f"folder{ending}"]


def test_trying_the_file_leaves_an_earlier_flight_as_it_was(tmp_path):
    volery.simulate("builtin:follow-link", tmp_path / "flight.csv", settings={"task.duration": 1})
    earlier = (tmp_path / "flight.csv").read_bytes()
    with pytest.raises(pytest.fail.Exception, match="joined a DDS domain"):
        volery.ros("builtin:follow-link", out=tmp_path / "flight.csv")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [earlier]


@pytest.mark.parametrize("real", [False, True])
@pytest.mark.parametrize(("domain", "message"), [("87", "must not share"), ("x", "from 0 to 232")])
def test_the_real_domain_is_never_the_simulated_one(monkeypatch, real, domain, message):
    monkeypatch.setenv("ROS_DOMAIN_ID", domain)
    with pytest.raises(InputError, match=message):
        volery.ros("builtin:follow-link", drone=1, real=real)
