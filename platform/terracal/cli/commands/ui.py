import click


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), default=5000, show_default=True)
def command(port: int) -> None:
    """Serve MLflow's UI on this machine only."""
    from terracal.tracking.ui import serve

    serve(port, click.echo)
