"""What a dataset's declaration must say."""

import pkgutil
from importlib import import_module

import pytest

from pipeline_guardian.evidence import datasets
from pipeline_guardian.evidence.datasets.catalog import DATASETS
from pipeline_guardian.evidence.datasets.declaration import Dataset, unused


def test_a_collected_column_must_say_what_it_holds():
    with pytest.raises(ValueError, match="say what each collected column holds"):
        Dataset("notes", "SHOW NOTES", collected=unused("note"))


@pytest.mark.parametrize("name", DATASETS)
def test_a_declaration_names_only_its_own_columns(name):
    dataset = DATASETS[name]
    assert set(dataset.needs) <= {*dataset.columns, "qualified_name"}
    assert not dataset.fetched_for or set(dataset.subject) <= set(dataset.collected)


def test_the_catalog_holds_every_declared_dataset():
    modules = (import_module(f"{datasets.__name__}.{found.name}") for found in pkgutil.iter_modules(datasets.__path__))
    declared = [value.name for module in modules for value in vars(module).values() if isinstance(value, Dataset)]
    assert sorted(declared) == sorted(DATASETS)
