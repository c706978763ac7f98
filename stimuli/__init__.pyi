from .chairs import Chair as Chair
from .chairs import generate_chairs as generate_chairs
