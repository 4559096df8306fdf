from tests.labelling.conftest import command, hub, instance, load_dataset, service  # noqa: F401
