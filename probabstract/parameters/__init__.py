"""Objects as immutable trees of parameters, each declared once with its constraint and event rank."""

from probabstract.parameters.calls import placed
from probabstract.parameters.fields import option, parameter, part
from probabstract.parameters.table import Parameterized
from probabstract.parameters.validation import InvalidParameterError
