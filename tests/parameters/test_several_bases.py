from probabstract.parameters import Parameterized, constraints, option, parameter


def test_a_class_takes_the_fields_of_all_its_bases():
    class Scaled(Parameterized):
        scale = parameter(constraints.positive)

    class Flagged(Parameterized):
        flag = option(default=False, kw_only=True)

    class Both(Flagged, Scaled):
        pass

    both = Both([1.0, 2.0], flag=True)
    assert both.batch_shape == (2,)
    assert both[0].flag
