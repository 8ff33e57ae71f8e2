"""Prints the requests to notify_setpoints_stop, read as rmw_cyclonedds lays them out."""

from dataclasses import dataclass

from cyclonedds.domain import Domain, DomainParticipant
from cyclonedds.idl import IdlStruct, types
from cyclonedds.qos import Policy, Qos
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic


@dataclass
class Request(IdlStruct, typename="crazyflie_interfaces::srv::dds_::NotifySetpointsStop_Request_"):
    guid: types.uint64
    seq: types.int64
    group_mask: types.uint8
    remain_valid_millisecs: types.uint32


# ROS matches types by name alone.
domain = Domain(0, "<Compatibility><IgnoreTypeInformation>1.16</IgnoreTypeInformation></Compatibility>")
participant = DomainParticipant(0)
topic = Topic(participant, "rq/cf/notify_setpoints_stopRequest", Request)
for request in DataReader(participant, topic, Qos(Policy.Reliability.Reliable(10**8))).take_iter():
    print(request, flush=True)
