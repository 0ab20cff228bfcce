"""Objects as immutable trees of parameters, each declared once with its constraint and event rank."""

from probabstract.parameters.calls import placed as placed
from probabstract.parameters.fields import option as option, parameter as parameter, part as part
from probabstract.parameters.table import Parameterized as Parameterized
from probabstract.parameters.validation import InvalidParameterError as InvalidParameterError
