"""What a drone can foresee of its battery: what a cell and the way home would leave."""

from volery.engine.jit import jit
from volery.sites.model import NONE
from volery.tasks.facade.deciding.state import AgentState, whereabouts
from volery.tasks.facade.flight.course import Navigator, flight_time, over_the_top, time_home
from volery.tasks.facade.records import Place


@jit(allocates=False)
def _once_home(navigator: Navigator, place: Place, pad: Place, battery: float, plenty: float) -> float:
    """If over `plenty` is left even by way of the rooftops, that is given, and the route is not worked out."""
    if place.grounded:
        return battery
    spare = battery - over_the_top(navigator, place, pad) / navigator.rules.endurance
    if spare > plenty:
        return spare
    return battery - time_home(navigator, place, pad) / navigator.rules.endurance


@jit(allocates=False)
def spare_battery(navigator: Navigator, agent: AgentState, cell: int, dirt: float, plenty: float) -> float:
    """The battery left after flying to a cell, cleaning it and flying home; with no cell, just the last.

    Above `plenty`, the answer may be too low.
    """
    here, pad, rules = whereabouts(agent, navigator.site_map), agent.pad, navigator.rules
    if cell == NONE:
        return _once_home(navigator, here, pad, agent.battery, plenty)
    there = navigator.site_map.places[cell]
    at_most = over_the_top(navigator, here, there) + over_the_top(navigator, there, pad)
    washed = agent.battery - dirt * there.share * rules.cell_time / rules.endurance
    if washed - at_most / rules.endurance > plenty:
        return washed - at_most / rules.endurance
    direct = _once_home(navigator, here, pad, agent.battery, plenty)
    washed -= flight_time(navigator, here, there) / rules.endurance
    # The cell may be refused, and from deep in a courtyard the way home can be longer than the way by that cell.
    return min(direct, _once_home(navigator, there, pad, washed, plenty))
