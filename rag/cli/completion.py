"""rag completion"""

import click


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script for tab completion.

    \b
      rag completion bash >> ~/.bashrc
      rag completion zsh >> ~/.zshrc
      rag completion fish > ~/.config/fish/completions/rag.fish
    """
    from click.shell_completion import shell_complete

    shell_complete(context.find_root().command, {}, "rag", "_RAG_COMPLETE", f"{shell}_source")
