"""The stand-ins for Azure and Google, by name."""

import contextlib

from lab import azurite, fake_gcs
from support.adls_mock import AdlsMock
from support.azure_proxy import AzureProxy
from support.gcs_proxy import GcsProxy

CLOUDS = ["gcs", "azure", "adls"]


@contextlib.contextmanager
def cloud(name, folder):
    """Its `new_place()` makes a place that is removed at the end, since the emulators keep all in memory."""
    {"gcs": fake_gcs.up, "azure": azurite.up, "adls": lambda: None}[name]()
    store = GcsProxy(folder) if name == "gcs" else AzureProxy() if name == "azure" else AdlsMock()
    with contextlib.closing(store), contextlib.ExitStack() as places:

        def new_place(tree=None, **options):
            place = store.place()
            if name != "adls":
                places.callback(place.remove)
            place.write(tree or {}, **options)
            return place

        store.name, store.new_place = name, new_place
        yield store
