from importlib.util import find_spec

import pytest

collect_ignore_glob = [] if find_spec("rclpy") else ["test_*_node*.py"]


@pytest.fixture(scope="session")
def ros(tmp_path_factory):
    """rclpy, confined to this computer and to a domain of its own, as the nodes that the tests start will be."""
    import rclpy

    from kde_tracker.ros.local import private_environment

    with pytest.MonkeyPatch.context() as patch:
        for name, value in private_environment(tmp_path_factory.mktemp("ros_log")).items():
            patch.setenv(name, value)
        rclpy.init(args=[], signal_handler_options=rclpy.signals.SignalHandlerOptions.NO)
        yield
        rclpy.shutdown()


@pytest.fixture
def probe(ros, tmp_path_factory):
    from ros_probe import Probe

    with Probe(tmp_path_factory.mktemp("test")) as probe:
        yield probe


@pytest.fixture(scope="session")
def case(tmp_path_factory):
    """Two seconds of one person before three cameras of 640x480, as files."""
    from kde_tracker.synthetic.scene import make_scene, write_case

    return write_case(tmp_path_factory.mktemp("case"), make_scene(seconds=2.0, cameras=3), masks=True)
