"""The `rgpnre-fast` command. Each subcommand imports what it needs when it runs, so `--help` is instant."""

import gc
import os
import sys
from collections.abc import Sequence

import click

from ..errors import InputError
from ..extras import explaining_missing_torch
from ..terminal import printable
from . import (
    convert,
    demo,
    distill,
    evaluate,
    export,
    inspect,
    label,
    predict,
    quantize,
    reformat,
    select,
    serve,
    train,
)
from .options import examples
from .process import prepare_process, reader_has_gone


class _WithExitCodes(click.Group):
    def invoke(self, context: click.Context) -> int:
        """The exit code. Left to click, Ctrl-C and a closed pipe would both give 1."""
        try:
            with explaining_missing_torch():
                super().invoke(context)
            sys.stdout.flush()
        except (InputError, OSError) as error:
            if reader_has_gone(error):
                # Python would complain again as it flushes at exit.
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                return 141
            named = isinstance(error, OSError) and error.filename
            message = f"{named}: {error.strerror}" if named else str(error)  # type: ignore[union-attr]
            print("rgpnre-fast: error:", printable(message), file=sys.stderr)
            return 1
        except KeyboardInterrupt:
            return 130
        return 0


@click.group(
    "rgpnre-fast",
    cls=_WithExitCodes,
    commands=[
        one.command
        for one in (
            demo,
            label,
            inspect,
            select,
            train,
            predict,
            reformat,
            evaluate,
            serve,
            quantize,
            distill,
            export,
            convert,
        )
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog=examples("--version", "predict --help"),
)
@click.version_option(package_name="rgpnre-fast", message="%(prog)s %(version)s")
def commands() -> None:
    """Turn text into (subject, predicate, object) triples.

    The exit code is 0 on success, 1 for bad input, 2 for a wrong option, 130 after Ctrl-C, and 141 if the
    reader of standard output has gone.

    \b
    For completion with Tab, add the line for your shell to its start-up file:
      eval "$(_RGPNRE_FAST_COMPLETE=bash_source rgpnre-fast)"
      eval "$(_RGPNRE_FAST_COMPLETE=zsh_source rgpnre-fast)"
      _RGPNRE_FAST_COMPLETE=fish_source rgpnre-fast | source
    """
    prepare_process()


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        # On Windows, click would expand wildcards and variables, even in a --text.
        return commands.main(arguments, commands.name, standalone_mode=False, windows_expand_args=False)
    except click.UsageError as error:
        error.show()
        return error.exit_code
    finally:
        gc.unfreeze()  # Objects that are still frozen at exit make Triton report leaks.
