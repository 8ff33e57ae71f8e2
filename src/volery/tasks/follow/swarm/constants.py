"""The swarm controller's constants, each a gene. Units are SI. A search starts from the values here."""

import math

import casadi as ca

from volery.compiler.onboard import Board

_WIDEST_FACTOR = 20.0


class Constants:
    """Some have one gene for a chain and another for a formation with places. All are in every genome."""

    def __init__(self, board: Board, is_chain: bool) -> None:
        def positive(name: str, start: float) -> ca.SX:
            middle, span = math.log(start), math.log(_WIDEST_FACTOR)
            return ca.exp(board.genes(f"log_{name}", low=middle - span, high=middle + span, scale=2))

        def within(name: str, start: float, low: float, high: float) -> ca.SX:
            return board.genes(name, low=low, high=high, start=start, scale=(high - low) / 2)

        def either(name: str, in_chain: float, in_formation: float) -> ca.SX:
            both = positive(f"chain_{name}", in_chain), positive(f"formation_{name}", in_formation)
            return both[0 if is_chain else 1]

        # Odometry.
        self.accelerometer_variance = positive("accelerometer_variance", 0.042)
        self.flow_variance = positive("flow_variance", 5.1)
        self.flow_gate = positive("flow_gate", 0.19)

        # The link's filter. Variances of rates are for one step.
        self.along_variance = positive("along_variance", 5.9)
        self.across_variance = positive("across_variance", 8.2)
        self.wander_variance = positive("wander_variance", 0.087)
        self.gyro_variance = positive("gyro_variance", 2.2)
        self.drift = positive("drift", 0.093)
        self.drift_per_speed = positive("drift_per_speed", 0.084)
        self.drift_rate = positive("drift_rate", 0.38)
        self.curvature = positive("curvature", 1.2)
        self.range_variance = positive("range_variance", 1.4)
        self.long_gate = positive("long_gate", 2.2)
        self.jump_threshold = positive("jump_threshold", 0.12)
        self.jump_variance = positive("jump_variance", 0.87)

        # The finder, and its watch over that filter.
        self.finder_along = positive("finder_along", 0.63)
        self.finder_turning = positive("finder_turning", 0.2)
        self.finder_swing = positive("finder_swing", 7.6)
        self.finder_doubt = positive("finder_doubt", 1.2)
        self.finder_slack = positive("finder_slack", 0.13)
        self.first_guess_time = positive("first_guess_time", 1.6)
        self.finding_time = positive("finding_time", 12.0)
        self.settling_time = either("settling_time", 3.4, 2.5)
        self.mismatch_rate = positive("mismatch_rate", 1.8)
        self.mismatch_limit = within("mismatch_limit", 14.0, 5, 20)
        self.alarm_time = positive("alarm_time", 5.6)
        self.switch_doubt = positive("switch_doubt", 0.2)

        # Raw ranges.
        self.range_gain = within("range_gain", 0.465, 0.1, 1)
        self.range_gate = positive("range_gate", 0.2)
        self.slope_rate = positive("slope_rate", 0.38)
        self.guard_range = within("guard_range", 0.975, 0.9, 1.5)
        self.escape = within("escape", 1.17, 0.5, 3)
        self.recall = within("recall", 0.193, 0.1, 0.6)
        self.stray_range = within("stray_range", 2.71, 2.2, 3.3)
        self.stray_width = within("stray_width", 0.569, 0.3, 0.7)

        # The shared frame.
        self.link_pull = either("link_pull", 2.5, 0.11)
        self.link_turn = either("link_turn", 2.1, 0.1)
        self.course_turn = either("course_turn", 0.025, 0.33)
        self.spring = either("spring", 0.73, 0.36)
        self.spring_reach = either("spring_reach", 3.7, 21.0)
        self.spring_gate = positive("spring_gate", 0.71)
        self.spring_sharing = positive("spring_sharing", 0.61)

        # Keeping clear.
        self.room = either("room", 2.1, 1.4)
        self.adjacent_room = positive("adjacent_room", 1.5)
        self.foresight = either("foresight", 1.2, 0.67)
        self.yielding = either("yielding", 0.1, 0.26)
        self.push = either("push", 1.2, 2.4)

        # Pursuit in a chain.
        self.distance = within("distance", 1.4, 1.1, 1.9)
        self.match = within("match", 0.808, 0, 1.3)
        self.side_match = within("side_match", 0.0861, -0.5, 1.2)
        self.pull = positive("pull", 0.25)
        self.pull_limit = positive("pull_limit", 0.6)

        # Holding a place.
        self.place_pull = positive("place_pull", 0.19)
        self.place_grip = positive("place_grip", 0.12)
        self.place_speed = positive("place_speed", 0.41)
        self.placed = positive("placed", 0.86)
        self.assembly_delay = positive("assembly_delay", 2.9)
        self.assembly_stagger = within("assembly_stagger", -0.0717, -1.5, 1.5)
        self.tether = positive("tether", 2.1)
        self.tether_width = positive("tether_width", 0.43)
        self.tether_speed = positive("tether_speed", 0.58)
        self.swerve = positive("swerve", 0.17)

        # Either.
        self.waiting = positive("waiting", 0.37)
        self.cruise_rate = positive("cruise_rate", 1.5)
        self.haste = within("haste", 1.31, 0, 1.5)

        # The weave.
        self.weave_rates = either("odd_weave_rate", 1.3, 1.1), either("even_weave_rate", 1.2, 1.3)
        self.search_rates = positive("odd_search_rate", 1.7), positive("even_search_rate", 3.0)
        self.search_weaves = positive("odd_search_weave", 0.49), positive("even_search_weave", 0.65)
        self.weave_lock = within("weave_lock", 2.0, 0, 6)
        self.weave = either("weave", 0.32, 0.18)
        self.leader_weave = either("leader_weave", 0.16, 0.097)
        self.roundness = either("roundness", 0.11, 0.47)
        self.leader_roundness = positive("leader_roundness", 0.39)
        self.noise_weave = within("noise_weave", 0.491, 0, 1.5)
        self.searching_rate = positive("searching_rate", 0.56)
        self.trouble_weave = positive("trouble_weave", 1.1)
        self.danger_weave = positive("danger_weave", 2.6)
