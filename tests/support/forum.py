"""A small made-up forum."""

from support.discourse import code, paragraph, topic

SHAPES = "RuntimeError: mat1 and mat2 shapes cannot be multiplied (8x128 and 64x10)"
NO_GRAD = "RuntimeError: element 0 of tensors does not require grad and does not have a grad_fn"
MEMORY = "RuntimeError: CUDA out of memory. Tried to allocate 20.00 MiB"
UNRELATED = "smtplib.SMTPAuthenticationError: (535, b'Username and Password not accepted')"
REMOVED = "ImportError: cannot import name 'AdamW' from 'transformers'"
GENERIC = "IndexError: list index out of range"
# No thread matches the sure cause, and a thread surely matches the unsure one.
CONFIDENCES = [(REMOVED, "high"), (SHAPES, "low"), (GENERIC, "none")]


def traceback(error, line="loss = model(batch)"):
    return (
        "Traceback (most recent call last):\n"
        f'  File "/home/ada/train.py", line 31, in <module>\n    {line}\n{error}'
    )


def solved(topic_id, title, question, error, *answer, **fields):
    posts = [paragraph(question) + (code(traceback(error)) if error else ""), "".join(answer)]
    return topic(topic_id, title, posts, accepted=2, **fields)


def topics():
    return [
        solved(
            1,
            "My classifier head will not run",
            "I changed the image size and now the last layer fails.",
            SHAPES,
            paragraph(
                "The flattened activation has 128 features, but the linear layer expects 64. "
                "Set in_features of the linear layer to match the flattened size."
            ),
            code("self.head = nn.Linear(128, 10)"),
        ),
        solved(
            2,
            "Backward fails on my averaged loss",
            "I collect the losses in a list and average them.",
            NO_GRAD,
            paragraph("Wrapping the list in a new tensor cuts the graph. Use torch.stack instead."),
            code("loss = torch.stack(losses).mean()"),
        ),
        solved(
            3,
            "How do I freeze the backbone of a pretrained network?",
            "I want to train only the last layer and keep the rest fixed.",
            None,
            paragraph("Turn off requires_grad for the parameters of the backbone."),
        ),
        topic(
            4,
            "Validation runs out of memory",
            [paragraph("Training is fine.") + code(traceback(MEMORY)), paragraph("Same here.")],
        ),
    ]
