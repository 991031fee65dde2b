"""Published activations from outside the catalogue, each typed as its paper prints it."""

from sympy import (
    Abs,
    Eq,
    Heaviside,
    Max,
    Min,
    Piecewise,
    atan,
    cos,
    cosh,
    erf,
    exp,
    log,
    pi,
    sign,
    sin,
    sinh,
    sqrt,
    tanh,
)

from symact import Param, activation, sigmoid


@activation
def logistic(x):
    return 1 / (1 + exp(-x))


@activation
def hyperbolic_tangent(x):
    return (exp(x) - exp(-x)) / (exp(x) + exp(-x))


@activation
def bipolar_sigmoid(x):
    return (1 - exp(-x)) / (1 + exp(-x))


@activation
def lecun_tanh(x):
    return 1.7159 * tanh(2 * x / 3)


@activation
def soft_plus(x, beta=1.0):
    return log(1 + exp(beta * x)) / beta


@activation
def shifted_softplus(x):
    return log(0.5 * exp(x) + 0.5)


@activation
def log_sigmoid(x):
    return log(1 / (1 + exp(-x)))


@activation
def swish(x, beta=Param(1.0)):
    return x / (1 + exp(-beta * x))


@activation
def dsilu(x):
    return sigmoid(x) * (1 + x * (1 - sigmoid(x)))


@activation
def gelu(x):
    return 0.5 * x * (1 + erf(x / sqrt(2)))


@activation
def gelu_tanh(x):
    return 0.5 * x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x**3)))


@activation
def mish(x):
    return x * tanh(log(1 + exp(x)))


@activation
def serf(x):
    return x * erf(log(1 + exp(x)))


@activation
def smish(x):
    return x * tanh(log(1 + sigmoid(x)))


@activation
def logish(x):
    return x * log(1 + 1 / (1 + exp(-x)))


@activation
def phish(x):
    return x * tanh(0.5 * x * (1 + erf(x / sqrt(2))))


@activation
def tanh_exp(x):
    return x * tanh(exp(x))


@activation
def golu(x):
    return x * exp(-exp(-x))


@activation
def cloglog(x):
    return 1 - exp(-exp(x))


@activation
def gish(x):
    return x * log(2 - exp(-exp(x)))


@activation
def lisht(x):
    return x * tanh(x)


@activation
def tanhshrink(x):
    return x - tanh(x)


@activation
def elu(x, alpha=1.0):
    return Piecewise((x, x > 0), (alpha * (exp(x) - 1), True))


@activation
def selu(x):
    return 1.0507009873554805 * (Max(0, x) + Min(0, 1.6732632423543772 * (exp(x) - 1)))


@activation
def celu(x, alpha=Param(1.0)):
    return Max(0, x) + Min(0, alpha * (exp(x / alpha) - 1))


@activation
def pelu(x, a=Param(1.0), b=Param(1.0)):
    return Piecewise((a / b * x, x >= 0), (a * (exp(x / b) - 1), True))


@activation
def prelu(x, a=Param(0.25)):
    return Max(0, x) + a * Min(0, x)


@activation
def leaky_relu(x):
    return Max(0.01 * x, x)


@activation
def srelu(x, tl=Param(-0.5), al=Param(0.2), tr=Param(1.5), ar=Param(0.7)):
    return Piecewise((tr + ar * (x - tr), x >= tr), (x, x > tl), (tl + al * (x - tl), True))


@activation
def apl(x, a=Param([0.2, -0.3, 0.1]), b=Param([-1.0, 0.5, 2.0])):
    return Max(0, x) + sum(a[s] * Max(0, -x + b[s]) for s in range(3))


@activation
def softshrink(x, lambd=0.5):
    return Piecewise((x - lambd, x > lambd), (x + lambd, x < -lambd), (0, True))


@activation
def jump_relu(x, theta=Param(0.3)):
    return x * Heaviside(x - theta, 0)


@activation
def elish(x):
    return Piecewise((x / (1 + exp(-x)), x >= 0), ((exp(x) - 1) / (1 + exp(-x)), True))


@activation
def hard_elish(x):
    gate = Max(0, Min(1, (x + 1) / 2))
    return Piecewise((x * gate, x >= 0), ((exp(x) - 1) * gate, True))


@activation
def hexpo(x, a=1.0, b=1.0, c=1.0, d=1.0):
    return Piecewise((-a * (exp(-x / b) - 1), x >= 0), (c * (exp(x / d) - 1), True))


@activation
def bent_identity(x):
    return (sqrt(x**2 + 1) - 1) / 2 + x


@activation
def isru(x, alpha=Param(1.0, positive=True)):
    return x / sqrt(1 + alpha * x**2)


@activation
def pflu(x):
    return x * (1 + x / sqrt(1 + x**2)) / 2


@activation
def rootsig(x):
    return x / (1 + sqrt(1 + x**2))


@activation
def arcsinh(x):
    return log(x + sqrt(x**2 + 1))


@activation
def xatlu(x, alpha=Param(0.0)):
    return x * ((atan(x) + pi / 2) / pi * (1 + 2 * alpha) - alpha)


@activation
def iglu(x):
    return x * (0.5 + atan(x) / pi)


@activation
def gaussian(x):
    return exp(-(x**2))


@activation
def laplace(x):
    return 0.5 * (1 + erf((x - 0.707107) / (0.282095 * sqrt(2))))


@activation
def sinc(x):
    return Piecewise((1, Eq(x, 0)), (sin(x) / x, True))


@activation
def gcu(x):
    return x * cos(x)


@activation
def dsu(x):
    return pi / 2 * (sin(x - pi) / (x - pi) - sin(x + pi) / (x + pi))


@activation
def log_cosh(x):
    return log(cosh(x))


@activation
def symlog(x):
    return sign(x) * log(Abs(x) + 1)


@activation
def soft_exponential(x, alpha=Param(0.5)):
    return (exp(alpha * x) - 1) / alpha + alpha


@activation
def soft_clipping(x, p=10.0):
    return log((1 + exp(p * x)) / (1 + exp(p * (x - 1)))) / p


@activation
def soft_root_sign(x, alpha=Param(2.0), beta=Param(3.0)):
    return x / (x / alpha + exp(-x / beta))


@activation
def acon_c(x, p1=Param(1.0), p2=Param(0.1), beta=Param(1.0)):
    return (p1 - p2) * x * sigmoid(beta * (p1 - p2) * x) + p2 * x


@activation
def smu(x, alpha=0.25, mu=Param(1.0)):
    return ((1 + alpha) * x + (1 - alpha) * x * erf(mu * (1 - alpha) * x)) / 2


@activation
def erf_act(x, alpha=Param(0.75), beta=Param(0.75)):
    return x * erf(alpha * exp(beta * x))


@activation
def aptx(x, alpha=Param(1.0), beta=Param(1.0), gamma=Param(0.5)):
    return (alpha + tanh(beta * x)) * gamma * x


@activation
def colu(x):
    return x / (1 - x * exp(-(x + exp(x))))


@activation
def repu(x):
    return Max(0, x) ** 1.5


@activation
def polu(x, n=1.5):
    return Piecewise((x, x >= 0), ((1 - x) ** -n - 1, True))


@activation
def hyper_sinh(x):
    return Piecewise((sinh(x) / 3, x > 0), (x**3 / 4, True))


@activation
def reglu(gate, val):
    return Max(0, gate) * val


@activation
def gated_tanh(gate, val):
    return tanh(val) / (1 + exp(-gate))
