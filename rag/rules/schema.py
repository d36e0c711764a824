"""Every fact that a note may read, with its type and meaning. Any of them may be unknown.

Notes are checked against this, and the tables in docs/notes.md are made from it.
"""

from __future__ import annotations

from typing import Annotated, Any, Literal, TypedDict

from packaging.version import Version


class FailureFacts(TypedDict, total=False):
    """Any failure has these, as far as the paste and the source files tell."""

    type: Annotated[str, "The root error's class name"]
    message: Annotated[str, "The root error's whole message"]
    log: Annotated[str, "The paste; at most 20,000 characters"]
    prose: Annotated[str, "The sentences in the paste"]
    line: Annotated[str, "The failing statement in the user's deepest frame"]
    here: Annotated[Place, "The place of that statement"]
    stack: Annotated[list[Place], "The places of all the user's frames, innermost first"]
    code: Annotated[str, "The user's source files, or else the frames' lines and pasted code"]
    calls: Annotated[list[str], "Each frame, outermost first: `user.main`, `torch.optim.sgd.step`"]
    frame_lines: Annotated[list[str], "Each frame's line of code, outermost first"]
    libraries: Annotated[list[str], "The packages in the frames"]
    raised_in: Annotated[str, "The package of the last frame, or `user`"]
    guard: Annotated[Guard, "The `if` or `assert` that raised the error"]
    library_model: Annotated[
        str,
        "The package whose model holds the failing layer. Empty if the user built that layer or "
        "nothing tells. Advice that resizes a layer needs `not if: library_model`",
    ]
    outside_forward: Annotated[Place, "The user's innermost frame that is not in a `forward`"]
    is_inference: Annotated[
        bool, "Whether gradients are off, or a function on the stack has a name such as `predict`"
    ]
    is_distributed: Annotated[bool, "Whether the log shows ranks, or a launcher such as torchrun"]
    in_package_build: Annotated[bool, "Whether the log is of pip or uv building a package"]
    platform: Annotated[Literal["linux", "macos", "windows"], "The system, judged by the paths"]
    notebook: Annotated[bool, "Whether it ran in IPython"]
    versions: Annotated[
        dict[str, Version], 'As in `versions.huggingface_hub < "0.26"` or `versions.python`'
    ]
    builds: Annotated[dict[str, str], 'As in `builds.torch == "cpu"`']
    gpus: Annotated[list[GraphicsCard], "The machine's GPUs"]
    killed: Annotated[Kill, "For a job that was killed under `rag run`, its cgroup's account"]


class InspectedFacts(FailureFacts, total=False):
    """`rag run` and `%rag` add these."""

    inspected: Annotated[bool, "True if the failed process was looked into"]
    operands: Annotated[
        list[Value],
        "The values in the failing expression of the innermost frame, which may be a library's, "
        "in reading order. A method's receiver, or a module that is called, comes first. Of "
        "literals, only integers and booleans count. Before Python 3.11, the whole statement's",
    ]
    tensor_operands: Annotated[list[Value], "The tensors among them"]
    line_values: Annotated[
        list[Value],
        "The same for the failing statement of the user's deepest frame. "
        "In `loss = criterion(out, y)`: `criterion`, `out`, `y`",
    ]
    label_name: Annotated[str, "What that statement calls the target that it passes to a loss"]
    variables: Annotated[dict[str, Value], "Those of the user's frames. The innermost wins"]
    tensors: Annotated[
        list[Value], "The user's tensors and arrays, innermost first, then those in containers"
    ]
    frames: Annotated[
        list[FrameValues],
        "The user's innermost 12 frames, then the first and last 12 of the library frames below "
        "them. Outermost first",
    ]
    inner: Annotated[
        dict[str, Value],
        "The variables of the library frames below the user's, as in `inner.hx`. The innermost "
        "wins, so two names may come from two functions: `frames` keeps them apart",
    ]
    loss_call: Annotated[
        dict[str, Value], "Those of the innermost of these frames with an `input` and a `target`"
    ]
    layer: Annotated[Layer, "The innermost torch module on the stack. A loss is one too"]
    layers: Annotated[list[Layer], "The modules on the stack, outermost first. At most 16"]
    model: Annotated[
        Model, "The outermost running module with parameters, or else the largest in the variables"
    ]
    models: Annotated[list[Model], "That one, then the others from the largest down. At most 6"]
    loader: Annotated[Loader, "The DataLoader being read, or else the innermost in the variables"]
    batch: Annotated[Value, "The list of samples being collated"]
    optimizers: Annotated[list[Optimizer], "Those in the variables"]
    state_dict: Annotated[StateDict, "For a failed `load_state_dict` of a module"]
    grad_enabled: Annotated[bool, "Whether gradients are on at the failing line"]
    inference_mode: Annotated[bool, "Whether that line runs in inference mode"]
    autocast: Annotated[bool, "Whether it runs under autocast"]
    graph: Annotated[list[str], "For a failed backward pass, the `grad_fn` names, nearest first"]
    cut: Annotated[
        list[Value], "Tensors that need no gradient and were first assigned after one that does"
    ]
    memory: Annotated[Memory, 'After "out of memory"']
    python: Annotated[str, 'The version of Python, as in `"3.11.7"`']
    files: Annotated[list[str], "The user's files on the stack, or that define what was seen"]


class Place(TypedDict, total=False):
    """A line of the user's code."""

    file: Annotated[str, "Its path"]
    line: Annotated[int, "Its number"]
    code: Annotated[str, "Its text"]
    statement: Annotated[str, "The whole statement, on one line"]
    marked: Annotated[str, "The part that the traceback's carets stand under"]
    span: Annotated[list[int], "Where the exact code starts and ends in the file, if that is known"]
    function: Annotated[str | None, "The function that holds it"]
    in_loop: Annotated[bool, "Whether it is in a loop. Needs the source file"]
    inside: Annotated[list[str], "The headers of the blocks around it. Needs the source file"]


class FrameValues(TypedDict, total=False):
    """One frame of the failed process."""

    file: Annotated[str, "Its path"]
    line: Annotated[int, "The line that was running"]
    node: Annotated[list[int], "In the user's code, the `ast` position of the running expression"]
    function: Annotated[str, "Its function"]
    module: Annotated[str, "Its module, such as `torch.nn.functional`"]
    is_user: Annotated[bool, "Whether it is the user's code"]
    parameters: Annotated[list[str], "The names of its function's parameters, in order"]
    operands: Annotated[list[Value], "The values in its running expression"]
    variables: Annotated[dict[str, Value], "Its local variables. None at the top level of a file"]


class Guard(TypedDict, total=False):
    """A check that failed."""

    requires: Annotated[str, "What had to be true, as code"]
    values: Annotated[list[Value], "The values in that code, if the process was inspected"]
    arguments: Annotated[list[Argument], "The arguments of the user's call that they come from"]


class Argument(TypedDict, total=False):
    """An argument of the user's call that a check concerns."""

    parameter: Annotated[str, "The parameter that it was passed for"]
    file: Annotated[str, "The file of the call"]
    node: Annotated[list[int], "Its `ast` position"]
    value: Annotated[Value, "Its value"]


class Value(TypedDict, total=False):
    """Anything that the program holds. A NumPy scalar is an array with no dimensions."""

    kind: Annotated[
        Literal["tensor", "array", "module", "list", "tuple", "dict", "iterator"]
        | Literal["int", "float", "bool", "str", "none", "other"],
        "What it is",
    ]
    type: Annotated[str, "Its class name"]
    name: Annotated[str, "The variable or expression, such as `batch['image']`"]
    shape: Annotated[list[int], "Of a tensor, an array or a table, as in `[16, 3]`"]
    ndim: Annotated[int, "Its number of dimensions"]
    dtype: Annotated[str, 'As in `"float32"`']
    device: Annotated[str, 'As in `"cuda:0"`']
    contiguous: Annotated[bool, "Whether it is contiguous in row-major order"]
    requires_grad: Annotated[bool, "Whether a tensor needs a gradient"]
    is_leaf: Annotated[bool, "Whether a tensor is a leaf of the graph"]
    inference: Annotated[bool, "Whether a tensor was made in inference mode"]
    grad_fn: Annotated[str | None, "Its name, such as `AddmmBackward0`"]
    version: Annotated[int, "How many times a tensor was changed in place"]
    channels_last: Annotated[bool, "Whether a tensor is channels last, and not contiguous"]
    negative_strides: Annotated[bool, "Whether an array is a reversed view"]
    nan: Annotated[bool, "Whether it holds a NaN"]
    inf: Annotated[bool, "Whether it holds an infinity"]
    min: Annotated[int, "The smallest element, if they are integers"]
    max: Annotated[int, "The largest element, if they are integers"]
    negative: Annotated[bool, "Whether any element is below 0, if they are floats"]
    above_one: Annotated[bool, "Whether any element is above 1, if they are floats"]
    whole: Annotated[bool, "Whether every element is a whole number, if they are floats"]
    rows_sum_to_one: Annotated[
        bool, "Whether each sum over the last dimension is within 0.01 of 1. For floats, or 0 and 1"
    ]
    value: Annotated[int | str, "An int, a bool, or the name of a device or a dtype"]
    length: Annotated[int, "The number of items in a container. Of a string, only if it is 0"]
    number: Annotated[str, "A float, as it prints. Only in `guard`"]
    columns: Annotated[list[str | int], "The first 50 of a DataFrame or a `datasets.Dataset`"]
    attributes: Annotated[list[str], "The first 50 public ones of any other object"]
    finished: Annotated[bool, "True of a generator that is used up"]
    keys: Annotated[list[str | int], "A mapping's first 50 keys"]
    items: Annotated[
        list[Value],
        "At most 8 items: the first 4 (8 of a dict), then those that differ in type, shape, dtype "
        "or device. Three levels deep",
    ]
    key: Annotated[str | int, "An item's index or key"]
    size: Annotated[list[int], "Of a PIL image, as in `[640, 480]`"]
    mode: Annotated[str, 'Of a PIL image, as in `"RGB"`']
    training: Annotated[bool, "A module's training flag"]
    direct: Annotated[
        bool, "Of an operand: whether the operation gets it as it is. In `a.t() @ b`, only `b`"
    ]
    keyword: Annotated[str, "Of an operand: the keyword that it is passed under, such as `dim`"]
    function: Annotated[str, "Of a variable: the function that holds it, or `<module>`"]


class LoopVariable(TypedDict, total=False):
    """A variable that a loop takes over from before it began."""

    name: Annotated[str, "Its name"]
    made: Annotated[Place, "Where it is first assigned"]
    updated: Annotated[Place, "Where the loop changes it, if it does"]
    accumulates: Annotated[bool, "Whether that change adds to it, as `+=` and `append` do"]


class Layer(TypedDict, total=False):
    """A torch module. Each attribute that is a number, a boolean or a tuple of them is a field
    too, such as `in_features` or `kernel_size`. So are `reduction`, `padding`, `padding_mode`,
    `mode`, `nonlinearity` and `approximate` of torch's own modules.
    """

    kind: Annotated[Literal["module"], "As for a value"]
    name: Annotated[str, "Its path in the model, such as `features.3`, or else its variable"]
    type: Annotated[str, "Its class name"]
    training: Annotated[bool, "Its training flag"]
    dtype: Annotated[str, "That of its first parameter"]
    device: Annotated[str, "That of its first parameter"]
    weight: Annotated[Value, "Its weight"]
    bias: Annotated[bool, "Whether it has one"]
    inputs: Annotated[list[Value], "If it is running, its arguments, named as in its `forward`"]
    input: Annotated[Value, "The first tensor among them"]
    previous: Annotated[Layer, "The leaf module defined before it. Only in `layer` and `layers`"]
    next: Annotated[Layer, "The leaf module defined after it. Only in `layer` and `layers`"]
    built: Annotated[Place, "The user's line that constructs it, or the library module around it"]


class Model(Layer, total=False):
    """It has the fields of a layer, and these. A list of names holds at most 400."""

    modules: Annotated[list[Layer], "Its first 150 leaf modules. A `MultiheadAttention` is one"]
    last: Annotated[Layer, "Its last leaf module"]
    parameters: Annotated[list[str], "The names of all its parameters"]
    frozen: Annotated[list[str], "Those that need no gradient"]
    trainable: Annotated[list[str], "Those that do"]
    nan_parameters: Annotated[list[str], "Those that hold a NaN"]
    dtypes: Annotated[list[str], "The distinct ones among its parameters"]
    devices: Annotated[list[str], "The distinct ones among its parameters"]
    unregistered: Annotated[
        list[str], "Attributes with modules in a plain list or dict, or a plain trainable tensor"
    ]
    graph_attributes: Annotated[list[str], "Attributes and buffers whose tensor has a `grad_fn`"]
    config: Annotated[dict[str, Any], "The numbers in its transformers config, with `num_labels`"]


class Loader(TypedDict, total=False):
    """A DataLoader."""

    name: Annotated[str, "Its variable"]
    built: Annotated[Place, "The user's line that constructs it, if it is surely the one in use"]
    batch_size: Annotated[int, "As it was set"]
    drop_last: Annotated[bool, "As it was set"]
    num_workers: Annotated[int, "As it was set"]
    default_collate: Annotated[bool, "Whether it uses torch's own `collate_fn`"]
    dataset: Annotated[str, "The class name of its dataset"]
    length: Annotated[int, "The number of samples, unless the user's `__len__` decides it"]


class Optimizer(TypedDict, total=False):
    """A torch optimizer."""

    name: Annotated[str, "Its variable"]
    type: Annotated[str, "Its class name"]
    parameters: Annotated[int, "How many tensors it updates"]
    has_grads: Annotated[bool, "Whether any of them has a gradient"]


class StateDict(TypedDict, total=False):
    """A checkpoint beside the module that refused it. A list holds at most 400."""

    given: Annotated[list[str], "The checkpoint's keys"]
    expected: Annotated[list[str], "The module's keys"]
    missing: Annotated[list[str], "Those that only the module has"]
    unexpected: Annotated[list[str], "Those that only the checkpoint has"]
    mismatched: Annotated[list[Mismatch], "The tensors whose shapes differ"]
    given_value: Annotated[Value, "What `load_state_dict` was given"]


class Mismatch(TypedDict, total=False):
    """A tensor of a checkpoint that does not fit."""

    key: Annotated[str, "Its name"]
    given: Annotated[list[int], "Its shape in the checkpoint"]
    expected: Annotated[list[int], "Its shape in the module"]


class Memory(TypedDict, total=False):
    """The failing GPU's memory, in bytes."""

    allocated: Annotated[int, "In use by this process's tensors"]
    reserved: Annotated[int, "Held by torch's allocator"]
    peak: Annotated[int, "The most that was allocated"]
    total: Annotated[int, "All that the device has"]
    parameter_bytes: Annotated[int, "The size of the models' parameters"]
    optimizer_bytes: Annotated[int, "The size of the optimizers' state"]
    other_processes: Annotated[
        list[OtherProcess],
        "The other jobs on it. Unknown with MIG, in a container that sees the host's pids, or "
        "with a torch that gives no UUID",
    ]


class OtherProcess(TypedDict, total=False):
    """Another job on the failing GPU."""

    pid: Annotated[int, "Its process id"]
    bytes: Annotated[int, "The GPU memory that it holds"]


class Kill(TypedDict, total=False):
    """What the cgroup of a killed job tells."""

    oom_kills: Annotated[int, "How many processes were killed for memory during the job"]
    limit: Annotated[int, "Its memory limit in bytes"]
    peak: Annotated[int, "The most that it used, in bytes"]


class GraphicsCard(TypedDict, total=False):
    """A GPU."""

    name: Annotated[str, "Its model"]
    capability: Annotated[str | None, 'Its compute capability, as in `"8.6"`']
    driver: Annotated[str | None, "The driver's version"]


# A module's own settings are fields too, so these may have any other.
OPEN_RECORDS = (Layer, Model)
# A field that is nearly one of these is taken to be misspelt.
COMMON_SETTINGS = (
    *("in_features", "out_features", "in_channels", "out_channels", "num_features", "num_channels"),
    *("kernel_size", "stride", "padding", "padding_mode", "output_padding", "dilation", "groups"),
    *("input_size", "hidden_size", "output_size", "num_layers", "batch_first", "bidirectional"),
    *("num_embeddings", "embedding_dim", "padding_idx", "embed_dim", "num_heads", "num_groups"),
    *("normalized_shape", "ignore_index", "reduction", "inplace", "mode"),
)
