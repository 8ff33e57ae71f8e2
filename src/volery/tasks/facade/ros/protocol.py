"""What drones, payloads and the traffic service tell each other: JSON, in `std_msgs/String`.

Each message holds its sender's whole state, and is sent again and again. So a lost one costs a moment at most.
"""

from contextlib import suppress
from typing import Annotated, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, ValidationError

from volery.deploy.ros.bus import Bus
from volery.deploy.ros.frames import Vector
from volery.deploy.ros.messages import TEXT


class _Json(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class Request(_Json):
    deployment: str
    position: Vector | None
    """On the site. None while the drone does not know."""
    number: int
    place: int | None
    """The place asked for, `BASE`, `NONE` for a stay, or None once the answer has come."""
    done: bool


class Grant(_Json):
    deployment: str
    service: int
    """Drawn when the service starts. Another service would not know who flies where."""
    time: float
    """The fleet's, s. It stands still while there is a `hold`."""
    hold: str
    number: int | None
    """The request that this answers."""
    answer: int
    knots: list[tuple[float, ...]] | None
    """The drone's flight, without its endless last stay, until the drone has had it."""


class News(_Json):
    deployment: str
    drone: NonNegativeInt
    position: Vector
    at_base: bool
    aim: int
    heard: list[NonNegativeInt]
    """How much of each drone's log of clean cells it has been told, within radio range or at a base."""
    stored: list[NonNegativeInt]
    """How much of each the network has brought it."""
    first: NonNegativeInt
    log: list[NonNegativeInt]
    """Its own, from entry `first` on."""


class Errand(_Json):
    number: int
    do: Literal["nothing", "look", "clean", "swap"]
    cells: list[int] = []
    centres: list[Vector] = []
    """Of the cells, on the site."""


class Report(_Json):
    number: int
    """The errand that is done."""
    dirt: list[Annotated[float, Field(ge=0, le=1)]] = []
    """After a look, each cell's. After cleaning, the cell's before and after."""


T = TypeVar("T", bound=_Json)


class JsonPublisher:
    def __init__(self, bus: Bus, topic: str, needed: bool = True) -> None:
        self._publisher = bus.publisher(topic, TEXT, needed=needed)

    def send(self, message: _Json) -> None:
        self._publisher.message.data = message.model_dump_json()
        self._publisher.send()


class JsonSubscriber(Generic[T]):
    def __init__(self, bus: Bus, topic: str, kind: type[T], senders: int = 1) -> None:
        self._subscriber, self._kind = (
            bus.subscriber(topic, TEXT, depth=max(senders, 1), needed=senders > 0),
            kind,
        )
        self.topic = topic

    def all(self) -> list[T]:
        """What has come, less what makes no sense."""
        heard = []
        for message in self._subscriber.take():
            with suppress(ValidationError):
                heard.append(self._kind.model_validate_json(message.data))
        return heard

    def last(self) -> T | None:
        return heard[-1] if (heard := self.all()) else None
