from .designs import Design as Design
from .designs import design_game as design_game
from .designs import design_recognition as design_recognition
from .dynamics_tests.analysis import Dynamics as Dynamics
from .dynamics_tests.analysis import dynamics as dynamics
from .trials import read_trials as read_trials
from .performance import Behavior as Behavior
from .performance import behavior as behavior
