import json
import runpy
import textwrap
from importlib.metadata import version

import pytest

from rag.evidence.inspected import inspected_facts
from rag.probe import snapshot

IMPORTS = "import numpy as np, torch; from torch import nn; import torch.nn.functional as F\n"


@pytest.fixture
def record(tmp_path):
    def run(source):
        program = tmp_path / "program.py"
        program.write_text(IMPORTS + textwrap.dedent(source))
        try:
            runpy.run_path(str(program))
        except Exception as error:
            error.__traceback__ = error.__traceback__.tb_next
            return json.loads(json.dumps(snapshot(error), allow_nan=False))
        raise AssertionError("the program did not fail")

    return run


@pytest.fixture
def facts(record):
    return lambda source: inspected_facts(record(source))


def names(values):
    return [value["name"] for value in values]


def test_the_failing_layer_has_its_path_settings_input_and_line(facts):
    found = facts("""
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.body = nn.Sequential(
                    nn.Linear(4, 6),
                    nn.Linear(5, 3),
                )
                self.head = nn.Softmax(1)
            def forward(self, x):
                x = x.flatten(1)
                return self.head(self.body(x))
        net = Net().eval()
        net = net.to("cpu")
        net(torch.rand(2, 2, 2))
    """)
    layer = found["layer"]
    assert (layer["name"], layer["in_features"], layer["training"]) == ("body.1", 5, False)
    assert (layer["input"]["shape"], layer["weight"]["shape"]) == ([2, 6], [3, 5])
    assert (layer["built"]["line"], layer["built"]["code"]) == (8, "nn.Linear(5, 3),")
    assert (layer["previous"]["built"]["line"], layer["next"]["name"]) == (7, "head")
    assert names(found["layers"]) == ["net", "body", "body.1"]
    assert found["layers"][0]["input"]["shape"] == [2, 2, 2]
    assert found["model"]["built"]["code"] == "net = Net().eval()"
    assert found["model"]["last"]["type"] == "Softmax"
    assert found["variables"]["x"]["shape"] == [2, 4]
    assert found["versions"]["torch"] == version("torch")


@pytest.mark.parametrize(
    "setup",
    [
        "m = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 1))\nm[1] = nn.Linear(9, 1)  # here",
        "def make():\n  last = nn.Linear(9, 1)  # here\n"
        "  return nn.Sequential(nn.Linear(4, 4), last)\nm = make()",
        "from collections import OrderedDict\nm = nn.Sequential(OrderedDict([\n"
        "('a', nn.Linear(4, 4)),\n('b', nn.Linear(9, 1)),  # here\n]))",
        "parts = [nn.ReLU()]\nfor _ in 'ab':\n  parts.append(nn.Linear(9, 9))  # here\n"
        "m = nn.Sequential(*parts)",
        "m = nn.Linear(9, 1)  # here\nm = nn.DataParallel(m)",
        "m = nn.Linear(8, 1)\nm = nn.Linear(9, 1)  # here\nm(torch.ones(4))\nm = nn.Linear(7, 1)",
        "def run(m): m(torch.rand(2, 4))\nrun(nn.Linear(9, 1))  # here",
    ],
)
def test_the_line_that_builds_a_layer_is_followed_through_the_source(facts, setup):
    assert facts(f"{setup}\nm(torch.rand(2, 4))")["layer"]["built"]["code"].endswith("# here")


def test_operands_are_those_of_the_failing_expression(facts):
    found = facts("""
        a, pair, c = torch.rand(2, 3), {"b": torch.rand(4, 5, 1)}, torch.rand(1)
        total = c + (a
            .mm(pair["b"][:, :, 0]))
    """)
    assert [value["shape"] for value in found["operands"]] == [[2, 3], [4, 5]]
    assert names(found["line_values"]) == ["c", "a", "pair['b'][:, :, 0]"]


@pytest.mark.parametrize(("row", "one_hot"), [([0, 1, 0], True), ([0, 1, 1], False)])
def test_one_hot_labels_are_told_from_multi_hot_ones(facts, row, one_hot):
    found = facts(f"nn.CrossEntropyLoss()(torch.rand(1, 3), torch.tensor([{row}]))")
    assert found["frames"][-1]["variables"]["target"]["rows_sum_to_one"] is one_hot


def test_a_loss_shows_the_range_of_its_targets_and_the_nature_of_its_input(facts):
    found = facts("""
        criterion = nn.CrossEntropyLoss(reduction="sum")
        criterion(torch.rand(2, 3).softmax(1), torch.tensor([1, 3]))
    """)
    target, given = found["frames"][-1]["variables"]["target"], found["layer"]["input"]
    assert (target["min"], target["max"], target["dtype"]) == (1, 3, "int64")
    assert given["rows_sum_to_one"] and not (given["negative"] or given["whole"] or given["nan"])
    assert (found["layer"]["name"], found["layer"]["reduction"]) == ("criterion", "sum")


def test_a_batch_shows_the_sample_that_differs(facts):
    found = facts("""
        samples = [(np.zeros(3 + (i == 9)), i) for i in range(12)]
        train = torch.utils.data.DataLoader(samples, batch_size=12)
        other = torch.utils.data.DataLoader(samples, batch_size=2)
        next(iter(train))
    """)
    assert [item["key"] for item in found["batch"]["items"]] == [0, 1, 2, 3, 9]
    assert found["batch"]["items"][-1]["items"][0]["shape"] == [4]
    expected = {"name": "train", "batch_size": 12, "length": 12, "default_collate": True}
    assert expected.items() <= found["loader"].items()


def test_a_cut_graph_and_frozen_parameters(facts):
    found = facts("""
        model = nn.Linear(2, 2)
        model.bias.requires_grad = False
        model.extra = [nn.Linear(1, 1)]
        optimizer = torch.optim.SGD(model.parameters(), lr=1)
        x = torch.rand(2)
        model.state = out = model(x)
        picked = out.detach()
        picked.sum().backward()
    """)
    assert (names(found["cut"]), found["graph"]) == (["picked"], [])
    model = found["model"]
    assert (model["frozen"], model["trainable"]) == (["bias"], ["weight"])
    assert "extra" in model["unregistered"] and model["graph_attributes"] == ["state"]
    assert found["optimizers"] == [
        {"name": "optimizer", "type": "SGD", "parameters": 2, "has_grads": False}
    ]


def test_the_graph_is_listed_nearest_first(facts):
    found = facts("y = torch.rand(2, requires_grad=True).exp()\ny += 1\ny.sum().backward()")
    assert found["graph"] == ["SumBackward0", "AddBackward0", "ExpBackward0", "AccumulateGrad"]


@pytest.mark.parametrize(
    ("source", "modes"),
    [
        ("1 / 0", (True, False, False)),
        ("with torch.no_grad():\n  1 / 0", (False, False, False)),
        ("with torch.no_grad(), torch.set_grad_enabled(True):\n  1 / 0", (True, False, False)),
        ("@torch.inference_mode()\ndef f(): 1 / 0\nf()", (False, True, False)),
        (
            "@torch.no_grad()\ndef f(): 1 / 0\nwith torch.autocast('cpu'):\n  f()",
            (False, False, True),
        ),
    ],
)
def test_modes_are_those_at_the_failing_line(facts, source, modes):
    found = facts(source)
    assert (found["grad_enabled"], found["inference_mode"], found["autocast"]) == modes


def test_a_state_dict_is_compared_with_the_model(facts):
    found = facts("nn.Linear(2, 3).load_state_dict({'weight': torch.rand(4, 2), 'epoch': 1})")
    load = found["state_dict"]
    assert (load["missing"], load["unexpected"]) == (["bias"], ["epoch"])
    assert load["mismatched"] == [{"key": "weight", "given": [4, 2], "expected": [3, 2]}]


def test_no_user_code_runs_and_no_contents_are_kept(record, tmp_path):
    ran = tmp_path / "ran"
    found = record(f"""
        armed = False
        def trap(*args, **kwargs):
            if armed:
                open({str(ran)!r}, "w").close()
        hooks = "__repr__ __str__ __len__ __iter__ __getitem__ __getattr__ __eq__ __bool__ items"
        traps = dict.fromkeys(hooks.split(), trap) | {{"shape": property(trap)}}
        class Watched(torch.Tensor):
            @classmethod
            def __torch_function__(cls, *args, **kwargs):
                trap()
                return super().__torch_function__(*args, **kwargs)
        thing = type("Thing", (), traps | {{"__class__": property(trap)}})()
        rows, table = type("Rows", (list,), traps)([1]), type("Table", (dict,), traps)(a=1)
        watched = torch.rand(2).as_subclass(Watched)
        layer = type("Layer", (nn.Module,), {{"weight": property(trap), "__repr__": trap}})()
        layer.prompt = token = "hunter2"
        salary, ratio = torch.tensor([1234.5]), 0.98765
        armed = True
        print(1 / 0, thing.shape, thing.other, rows[0], table["a"], layer.weight, "hunter2")
    """)
    assert not ran.exists()
    assert not any(secret in json.dumps(found) for secret in ("hunter2", "1234.5", "98765"))
    variables = inspected_facts(found)["variables"]
    assert (variables["watched"]["shape"], variables["rows"]["length"]) == ([2], 1)


def test_a_huge_program_gives_a_small_snapshot(record):
    found = record("""
        model = nn.Sequential(*(nn.Linear(1, 1) for _ in range(3000)))
        data = {str(i): [[torch.rand(1)] * 100] * 100 for i in range(2000)}
        data["0"] = data
        def recurse(depth): recurse(depth + 1)
        recurse(0)
    """)
    assert found["models"][0]["last"]["name"] == "2999"
    assert len(json.dumps(found)) < 1_000_000
