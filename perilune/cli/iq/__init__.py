"""`perilune iq`."""

import typer

from perilune.cli.iq.emulate import emulate
from perilune.cli.iq.receive import receive
from perilune.cli.iq.recordings import convert, info, plot
from perilune.cli.iq.sound import sound
from perilune.cli.iq.transmit import transmit

app = typer.Typer(help="Work with IQ recordings and live streams.", rich_markup_mode=None)
for command in (info, convert, plot, transmit, emulate, receive, sound):
    app.command()(command)
