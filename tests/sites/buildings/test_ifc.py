import sys

import numpy as np
import pytest

from tests.tasks.facade.sites import need_ifc, wall_area, walls_of
from volery.sites.buildings.blocks import inside
from volery.sites.buildings.reading import read_estate
from volery.support.errors import InputError

need_ifc()

import ifcopenshell.api  # noqa: E402

THICK = 0.3


class Model:
    """An IFC file in millimetres, made of upright boxes."""

    def __init__(self, schema="IFC4"):
        self.file = ifcopenshell.file(schema=schema)
        project = self.run("root.create_entity", ifc_class="IfcProject")
        self.run("unit.assign_unit")
        model = self.run("context.add_context", context_type="Model")
        self.body = self.run(
            "context.add_context",
            context_type="Model",
            context_identifier="Body",
            target_view="MODEL_VIEW",
            parent=model,
        )
        self.building = self.run("root.create_entity", ifc_class="IfcBuilding", name="Hall")
        self.run("aggregate.assign_object", relating_object=project, products=[self.building])

    def run(self, action, **arguments):
        return ifcopenshell.api.run(action, self.file, **arguments)

    def box(self, kind, low, high):
        element, placing = self.run("root.create_entity", ifc_class=kind), np.eye(4)
        placing[:3, 3] = low
        length, thickness, height = np.subtract(high, low).astype(float).tolist()
        shape = self.run(
            "geometry.add_wall_representation",
            context=self.body,
            length=length,
            thickness=thickness,
            height=height,
        )
        self.run("geometry.assign_representation", product=element, representation=shape)
        self.run("geometry.edit_object_placement", product=element, matrix=placing)
        return element

    def ring(self, west, south, east, north, bottom, top):
        """Four walls; the east and west ones butt between the others."""
        self.box("IfcWall", (west, south + THICK, bottom), (west + THICK, north - THICK, top))
        self.box("IfcWall", (east - THICK, south + THICK, bottom), (east, north - THICK, top))
        self.box("IfcWall", (west, north - THICK, bottom), (east, north, top))
        return self.box("IfcWall", (west, south, bottom), (east, south + THICK, top))

    def read(self, folder):
        self.file.write(folder / "hall.ifc")
        return read_estate(folder / "hall.ifc", ["Hall"])


def girth(length, width):
    return 2 * length + 2 * (width - 2 * THICK)


@pytest.mark.parametrize("schema", ["IFC4", "IFC4X3"])
def test_only_the_outer_faces_count(tmp_path, schema):
    model = Model(schema)
    front = model.ring(0, 0, 12, 8, 0, 3)
    model.ring(0, 0, 12, 8, 3, 6)
    model.box("IfcWall", (5, THICK, 0), (5.1, 8 - THICK, 3))
    model.box("IfcSlab", (-1, -1, 6), (13, 9, 6.2))
    opening = model.box("IfcOpeningElement", (2, -1, 1), (4, 1, 2.5))
    model.file.createIfcRelVoidsElement(ifcopenshell.guid.new(), None, None, None, front, opening)
    model.box("IfcWindow", (2, 0.1, 1), (4, 0.15, 2.5))
    estate = model.read(tmp_path)
    assert wall_area(estate) == pytest.approx(girth(12, 8) * 6 - 3)
    assert sorted(wall.glass.area for wall in walls_of(estate)) == pytest.approx([0, 0, 0, 3])
    points = np.array([(6, 4, 2), (-0.5, 4, 6.1), (-0.5, 4, 3)]) - estate.origin
    assert inside(estate.buildings[0].blocks, points).tolist() == [True, True, False]


def test_a_courtyard_a_set_back_storey_and_a_basement(tmp_path):
    model = Model()
    model.ring(0, 0, 30, 30, -3, 4)
    model.ring(10, 10, 20, 20, -3, 4)
    for low, high in (((0, 0), (30, 10)), ((0, 20), (30, 30)), ((0, 10), (10, 20)), ((20, 10), (30, 20))):
        model.box("IfcSlab", (*low, 4), (*high, 4.2))
    model.ring(2, 2, 8, 8, 4.2, 7.2)
    estate = model.read(tmp_path)
    assert wall_area(estate) == pytest.approx(
        (girth(30, 30) + 2 * 10 + 2 * 9.4) * 7 + girth(6, 6) * 3, rel=0.01
    )
    assert estate.buildings[0].ground + estate.origin[2] == pytest.approx(0)
    points = np.array([(15, 15, 2), (5, 15, 2), (5, 5, 6)]) - estate.origin
    assert inside(estate.buildings[0].blocks, points).tolist() == [False, True, True]


def test_a_model_with_no_walls(tmp_path):
    with pytest.raises(InputError, match="no buildings; left out, having no outer walls: 'Hall'"):
        Model().read(tmp_path)


def test_a_byte_order_mark_and_windows_line_ends(tmp_path):
    model = Model()
    model.ring(0, 0, 12, 8, 0, 3)
    (tmp_path / "hall.IFC").write_text(model.file.to_string(), encoding="utf-8-sig", newline="\r\n")
    assert wall_area(read_estate(tmp_path / "hall.IFC")) == pytest.approx(girth(12, 8) * 3)


def test_a_file_that_is_cut_off_or_no_ifc(tmp_path):
    model = Model()
    model.ring(0, 0, 12, 8, 0, 3)
    text = model.file.to_string()
    for broken in (text[: text.rindex("\n#", 0, text.rindex("IFCWALL("))], "a drawing"):
        (tmp_path / "hall.ifc").write_text(broken)
        with pytest.raises(InputError, match=r"hall\.ifc: not a (whole|readable) IFC file"):
            read_estate(tmp_path / "hall.ifc")


def test_without_the_extra(tmp_path, monkeypatch):
    (tmp_path / "hall.ifc").write_text("")
    monkeypatch.setitem(sys.modules, "ifcopenshell", None)
    with pytest.raises(InputError, match=r'pip install "volery\[ifc\]"'):
        read_estate(tmp_path / "hall.ifc")
