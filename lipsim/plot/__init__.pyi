from .behaviour import chronometric as chronometric
from .behaviour import psychometric as psychometric
from .behaviour import rt_distribution as rt_distribution
from .behaviour import rt_quantiles as rt_quantiles
from .behaviour import wald as wald
from .style import coherence_colour as coherence_colour
from .style import figure as figure
