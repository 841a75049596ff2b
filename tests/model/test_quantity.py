import pytest

from pytest_quota.model.errors import MalformedQuantity, NotModelled
from pytest_quota.model.quantity import ZERO, quantity
from pytest_quota.model.resources import as_text, increase, largest, resources, total

from .builders import amounts


@pytest.mark.parametrize(
    ("written", "printed"),
    amounts(
        "1.5=1500m 1.5Gi=1536Mi 1000=1k 1024Ki=1Mi 0Gi=0 .5=500m 1.=1 1.G=1G 007=7 -2k=-2k "
        "1E3=1e3 12e5=1200e3 0.1Gi=107374182400m 0.5Ki=512 1n=1n 0.0000000001=1n 1.149=1.149 "
        "9Ei=9223372036854775807 100E=100E"
    ).items(),
)
def test_printing_keeps_the_notation_and_takes_the_largest_exact_suffix(written, printed):
    assert str(quantity(written)) == printed


@pytest.mark.parametrize(
    ("one", "other"),
    [("1Ki", "1024"), ("1E", "1e18"), (0.1, "100m"), (" 2 ", 2), (None, "0"), ("+1", "1000m")],
)
def test_equal_values_are_equal_whatever_their_notation(one, other):
    assert quantity(one) == quantity(other)
    assert hash(quantity(one)) == hash(quantity(other))


@pytest.mark.parametrize(
    "text", ["", "1K", "1mi", "1 Gi", "1e1.5", "1.2.3", "one", "1GiB", "\u0661"]
)
def test_malformed_text_is_refused(text):
    with pytest.raises(MalformedQuantity):
        quantity(text)


@pytest.mark.parametrize("text", ["1e999999999", "9" * 201])
def test_what_exact_arithmetic_cannot_afford_is_not_modelled(text):
    with pytest.raises(NotModelled):
        quantity(text)


def test_comparison_keeps_sub_unit_precision():
    assert quantity("100m") < quantity("120m") < quantity("1")
    assert quantity("100M") < quantity("100Mi")


def test_a_sum_takes_the_notation_of_its_first_term_that_is_not_zero():
    assert str(ZERO + quantity("1Ki") + quantity("1024")) == "2Ki"
    assert str(quantity("1024") + quantity("1Ki")) == "2048"


def test_each_value_of_a_resource_list_is_rounded_up_before_any_sum():
    tiny = resources({"cpu": "0.1m"})
    assert as_text(total(tiny, tiny)) == {"cpu": "2m"}


def test_lists_are_combined_resource_by_resource():
    one, other = resources(amounts("cpu=1 memory=2")), resources(amounts("cpu=3 memory=1 pods=1"))
    assert as_text(largest(one, other)) == amounts("cpu=3 memory=2 pods=1")
    assert as_text(increase(one, other)) == amounts("cpu=2 pods=1")
