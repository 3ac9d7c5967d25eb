"""Keep secrets and row values out of whatever is shown or stored outside `work/`.

Reports, summaries, run.json, the terminal and Prefect are read by people who may see neither the user's secrets nor
their rows. Text that mcpbench did not write gets there only through `one_line`, `estimator_cause` and `plain_settings`,
which let through only what they know to be safe. `redact` is a second check, for our own messages and for addresses.
"""

import math
import os
import re
import sys
import traceback
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from numbers import Integral, Real
from typing import Any, TypeVar

from mcpbench import seeds
from mcpbench.errors import InputError, RunError

E = TypeVar("E", bound=BaseException)
HIDDEN = "***"
_NAME = r"[A-Za-z_][\w.]*"
_AUTO = "(`preprocess: auto` adds one, unless it has an encoder of its own)"

# The message to show for an exception whose text matches. The first match counts, and a regex group may capture only a
# name or a limit from the code.
_KNOWN_ERRORS = {
    # Its columns.
    r"could not convert string to float|invalid literal for|Cannot convert to 'float'|pandas dtypes must be|"
    r"dtypes for data must be": f"it was given text where it needs numbers; put an encoder before it {_AUTO}",
    r"Input (?:X )?contains NaN|does not accept missing values|np.nan is an invalid document": "it was given missing "
    f"values (NaN); put an imputer before it {_AUTO}",
    r"contains infinity or a value too large": "it was given a number that is infinite or too large for it; clip or "
    "exclude that column",
    r"valid range of the loss|non-negative y|strictly positive y|of y are negative|target label is negative|"
    r"label must be (?:non-negative|positive)|greater than 0 for gamma": "its loss does not suit the target: Poisson "
    "and Tweedie need values of 0 or more, and gamma values above 0; choose another loss",
    r"Negative values in data|X must be non-negative": "it was given negative values, which it does not take; put a "
    "MinMaxScaler just before it, or exclude those columns",
    r"strictly positive data": "Box-Cox needs values above 0; use method='yeo-johnson'",
    r"[Ff]ound unknown categor|previously unseen labels|category not in the training set": "it met a level that its "
    "training rows lack; set its encoder's handle_unknown",
    r"Sparse data was passed|dense data is required|Cannot center sparse": "it was given a sparse matrix, and needs a "
    "dense one; set sparse_output=False on the encoder before it",
    r"not (?:a column|columns) of the dataframe|columns are missing|not in index|all features must be in": "it asks "
    "for a column that it was not given; it gets only the features, without the target or excluded columns",
    r"with 0 feature\(s\)|All features are either constant": "no column that varies reached it; check which columns it "
    "and the steps before it keep",
    r"empty vocabulary": "it found no words; give a text vectorizer one column, by its name and not in a list",
    r"not full rank|[Ss]ingular matrix": "some of its columns are constant or follow from others; exclude them, or "
    "regularise it",
    r"'?Categorical'? (?:with dtype|cannot perform)|on a Categorical|dtype 'category' does not": "text columns arrive "
    "as pandas categories, which do not allow that; convert them with astype first",
    r"^\(slice\(|'DataFrame' object has no attribute '(?:reshape|ravel|flatten|dtype)'": "it treats X as an array, but "
    "gets a DataFrame; call np.asarray(X) first",
    r"^only integers, slices|'numpy.ndarray' object has no attribute|using strings is only supported": "it probably "
    "expects a DataFrame, but `preprocess: auto` or a step before it made an array; set `preprocess: none`",
    # Its rows and classes.
    r"n_neighbors <= n_samples_fit": "it has too few training rows for its n_neighbors; lower that, or raise "
    "design.train_rows",
    r"only one class|only 1 class|got 1 class|least populated class|only 1 sample in class|n_splits=\d+ cannot be "
    r"greater|greater than the number of samples": "it has too few training rows, or too few of some class; raise "
    "design.train_rows, or merge rare classes",
    r"Unknown label type": "Unknown label type, as when a classifier gets fractions; give the classes as text or whole "
    "numbers, or use a regressor with --task regression (data.task)",
    r"not support multiclass|only 2 unique values|must be 1 for non-multiclass": "its solver or objective is for two "
    "classes, and the target has more; choose another, or leave it out",
    r"are not in class_weight": "its class_weight does not name the target's classes; name them all, or use 'balanced'",
    # Its parameters and steps.
    r"OpenCL|Tree Learner was not enabled|CUDA (?:error|driver)|compiled with (?:CUDA|GPU)|'gpu_hist'": "it asks for a "
    "GPU, which this worker or this build of the library cannot use; remove that parameter, or use a GPU worker",
    r"Solver \S+ supports only|Unsupported set of arguments|only available if bootstrap": "two of its parameters do "
    "not go together, such as a solver and a penalty; change one",
    r"n_components(?:=\d+ must be between| cannot be larger)": "its n_components is more than its columns, rows or "
    "classes allow; lower it",
    r"Unknown objective|Invalid loss_function": "it has no such objective for this task; correct it, or leave it out",
    r"intermediate steps should be transformers|LabelEncoder.fit_transform\(\) takes": "a step before its last cannot "
    "transform features; put the model last, and use OrdinalEncoder in place of LabelEncoder",
    r"has no attribute 'predict_proba'": "a part of it gives no probabilities; wrap that in CalibratedClassifierCV",
    rf"(?:^|Error: )The '({_NAME})' parameter of ({_NAME}) must be (an? \w+ in the range \S+ \S+[\])])": r"\2 does not "
    r"take that value of '\1'; give \3",
    rf"(?:^|Error: )The '({_NAME})' parameter of ({_NAME}) must be": r"\2 does not take that value of '\1'",
    rf"(?:^Check failed: \(|^value \S+ for Parameter |^Parameter |^Invalid Parameter format for )({_NAME})"
    r"(?:\) [<>]| exceed bound| should be of type| expect)": r"its '\1' is out of range or of the wrong type",
    rf"unexpected keyword argument '({_NAME})'": r"it got an unexpected keyword argument '\1'",
    rf"^Invalid parameter '({_NAME})' for estimator": r"it has no parameter '\1'",
    rf"missing \d+ required [\w-]+ arguments?: '({_NAME})'": r"it needs the argument '\1'",
    rf"^No module named '({_NAME})'": r"No module named '\1'; install it, or correct the name",
    rf"^module '({_NAME})' has no attribute '({_NAME})'": r"module '\1' has no attribute '\2'",
    rf"^cannot import name '({_NAME})' from '({_NAME})'": r"cannot import name '\1' from '\2'",
    r"Unable to allocate ([\d.]+ [KMGTPE]iB)": r"it asked for \1",
    r"(Could not connect|Cannot connect|Timed out trying to connect|All connection attempts failed|Connection refused|"
    r"Name or service not known|certificate verify failed|TLS expects a `ssl_context`|encryption required|"
    r"Unable to locate credentials|Access Denied|Forbidden|bucket does not exist|token has expired|"
    r"signature we calculated does not match|Access Key Id you provided does not exist)": r"\1",
    r"^(?:Client|Server) error '(\d{3}) ": r"HTTP status \1",
}
# What an exception's type alone suggests, if it comes from an estimator and its text is not known.
_LIKELY_CAUSES = {
    KeyError: "it probably asks for a column or a key that is not there",
    IndexError: "it probably expects more columns, classes or levels than its training rows have",
    AttributeError: "it uses an attribute that is not there, such as one that its `fit` did not set",
    TypeError: "a parameter or a column is probably of the wrong type for it",
    ValueError: "it probably refused a parameter's value, or the shape or the values of its rows",
    NotImplementedError: "it lacks a method, or does not support this input",
}
_ESTIMATOR_METHODS = ("fit", "fit_transform", "transform", "predict", "predict_proba", "decision_function")

# Values of settings that many estimators share. Others are known from an estimator's own documentation.
_COMMON_SETTINGS = """
    absolute_error accuracy adam adaptive approx auc auto average balanced balanced_subsample ball_tree best binary
    brute cholesky constant cosine cpu cuda dart distance drop elasticnet entropy error euclidean exact exponential
    first float32 float64 gamma gbdt gblinear gbtree gini goss gpu hinge hist huber identity ignore infrequent_if_exist
    invscaling isotonic kd_tree l1 l2 lbfgs liblinear linear log2 log_loss logistic logloss lsqr mae manhattan max mean
    median min minkowski most_frequent mse multiclass multinomial newton-cg newton-cholesky none ordinal ovo ovr
    passthrough poisson poly prior quantile random rbf regression relu rf rmse roc_auc sag saga scale sgd sigmoid soft
    hard sparse_cg sqrt squared_error sum svd tanh tweedie uniform binary:logistic multi:softmax multi:softprob
    reg:squarederror reg:absoluteerror reg:tweedie reg:gamma count:poisson yes no true false depthwise lossguide
    symmetrictree ordered plain bayesian bernoulli mvs bagging friedman_mse modified_huber squared_hinge optimal
    epsilon_insensitive eigen chebyshev regression_l1 cross_entropy crossentropy mape association reliance bonferroni
    randomization cross_validation new_sample
"""
_SECRET_NAME = re.compile(
    r"(password|passwd|secret|credentials?|auth_string|(api|access|account|secret)_?key(_id)?|(^|_)token)$", re.I
)
# These hide a parameter too. They are not looked for in the environment, where SLURM_JOB_ACCOUNT is an ordinary word.
_PRIVATE_NAME = re.compile(
    r"(^|_)(pin|passcode|passphrase|pwd|otp|cvv|cvc|ssn|iban|account|acct|card|phone|licen[cs]e|salt|key)"
    r"(_?(code|number|num|no|id))?_?\d*$"
)
_LARGEST_SETTING = 2**32  # a seed may be this large; a longer whole number that is not round identifies something
_READ_NO_ROWS = ("mcpbench.config.", "mcpbench.algorithms.", "mcpbench.utils.imports", "mcpbench.run_folder.")
_QUOTED = re.compile(r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_SHORTEST = 6  # a shorter value would blank out ordinary words
_IN_ADDRESS = re.compile(
    r"(?<=://)[^/\s@]*:[^/\s]+(?=@)|(?:(?<=http://)|(?<=https://))[^/\s]+(?=@)|"
    r"(?<=[?&])[\w-]*(?:signature|credential|token|sig|key|secret|password|auth)=[^&\s]+|(?<=\bpassword=)\S+",
    re.I,
)


def one_line(error: BaseException) -> str:
    """Describe an exception in words that are safe to share. Its own text may quote a secret or a row.

    mcpbench's own errors keep their messages. Any other exception is given by its type, with the cause and the remedy
    if its text matches a known error.
    """
    if is_ours(error):
        return redact(str(error))
    name = type(error).__name__
    text = "".join(traceback.format_exception_only(error)).partition(": ")[2][:5000]  # str(error) itself may raise
    for pattern, sentence in _KNOWN_ERRORS.items():
        if match := re.search(pattern, text):
            return f"{name}: {redact(match.expand(sentence))}"
    if isinstance(error, OSError) and isinstance(error.errno, int) and error.errno > 0 and "SSL" not in name:
        return f"{name}: {os.strerror(error.errno)}"
    return name


def estimator_cause(error: BaseException) -> str:
    """Return `one_line` for an estimator's exception, with the step that raised it, such as `StandardScaler.fit`.

    It also names the line in the user's own code, or else, if the cause is not known, the library's function. Names
    from code hold no row or secret.
    """
    if is_ours(error):
        return one_line(error)
    name, _, cause = one_line(error).partition(": ")
    step = place = own_place = ""
    for frame, line in traceback.walk_tb(error.__traceback__):  # the innermost frame of each kind counts
        code = frame.f_code
        owner = type(frame.f_locals.get("self"))
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package != "mcpbench" and code.co_name in _ESTIMATOR_METHODS and hasattr(owner, "fit"):
            step = f" in {owner.__name__}.{code.co_name}"
        place = f"raised by {code.co_name} in {package}"
        is_installed = "-packages" in str(frame.f_globals.get("__file__"))
        if not is_installed and package not in ("mcpbench", *sys.stdlib_module_names):
            own_place = f"raised by {code.co_name} at line {line} of {os.path.basename(code.co_filename)}"
    likely = cause or (step and _LIKELY_CAUSES.get(type(error)))
    where = own_place or ("" if cause else place)
    return redact(f"{name}{step}: {'; '.join(filter(None, (likely, where)))}")


def is_ours(error: BaseException) -> bool:
    """Return whether mcpbench wrote this exception's text. A user's code may raise our types too."""
    return isinstance(error, InputError | RunError) and _raised_in(error).startswith("mcpbench.")


def _raised_in(error: BaseException) -> str:
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)]
    return modules[-1] if modules else ""


def private_text(error: BaseException) -> str:
    """Return an exception's own text and traceback, for `work/` and MCPBENCH_DEBUG only."""
    described = traceback.TracebackException.from_exception(error)
    described.__suppress_context__ = False  # our refusals are raised `from None`, to keep their causes off the screen
    return redact("".join(described.format()))


def with_details(error: E, private: str) -> E:
    """Attach private text to an error that is about to be raised, but only if MCPBENCH_DEBUG asks for it."""
    if private and os.environ.get("MCPBENCH_DEBUG"):
        error.add_note(private)
    return error


def early_cause(error: BaseException) -> str:
    """Describe user code's failure where there is no `work/` to keep its text. Raise it through `with_details`."""
    return estimator_cause(error).rstrip(".") + ("" if is_ours(error) else " (MCPBENCH_DEBUG=1 shows the full error)")


def for_the_record(error: BaseException) -> InputError | RunError:
    """Return a copy of an error, with no causes or notes, for a service that stores it.

    An error about the table may quote a cell, which only the person who ran the command may see. So all quoted text
    is hidden.
    """
    message = printable(one_line(error))
    if not is_ours(error):
        return RunError(f"The run failed ({message}).")
    if isinstance(error, RunError):
        return RunError(message)
    if _QUOTED.search(message) and not _raised_in(error).startswith(_READ_NO_ROWS):
        message = f"{_QUOTED.sub(HIDDEN, message)} `mcpbench run` on the same config shows what is hidden here."
    return InputError(message)


def printable(text: str) -> str:
    """Escape control characters, such as ESC or a line break, which a terminal would act on and not show."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def plain_settings(value: Any, words: Collection[str] = ()) -> Any:
    """Return an estimator, or its parameters, as JSON values in which anything that could be a secret is hidden.

    Numbers and booleans show, unless their name or their length says that they are secret. Text shows if it is one of
    `words`, a common setting, or the import path of something that is loaded. Any other object shows as its type.
    """
    if isinstance(value, Mapping):
        named = {str(plain_settings(key, words)): item for key, item in value.items()}
        return HIDDEN if HIDDEN in named else plain_parameters(named, words)
    if isinstance(value, list | tuple):
        return [plain_settings(item, words) for item in value]
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, Real) and looks_like_an_identifier(value):
        return HIDDEN
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real):
        return float(value) if math.isfinite(value) else str(float(value))
    if isinstance(value, str):
        return value if _is_plain(value, words) and redact(value) == value else HIDDEN
    if _is_estimator(value):
        return {
            "estimator": plain_settings(type(value)),
            "params": plain_parameters(value.get_params(deep=False), words),
        }
    if hasattr(value, "__qualname__"):
        return f"{getattr(value, '__module__', '')}.{value.__qualname__}"
    return f"<{type(value).__name__}>"


def plain_parameters(parameters: Mapping[str, Any], words: Collection[str] = ()) -> dict[str, Any]:
    """Apply `plain_settings` to each value. The keys are known to be parameter names, so they are shown."""
    return {
        name: HIDDEN if names_a_secret(name) and value is not None else plain_settings(value, words)
        for name, value in parameters.items()
    }


def is_common_setting(text: str) -> bool:
    return text.lower() in _COMMON_SETTINGS.split()


def names_a_secret(name: str) -> bool:
    """Return whether a value with this name must be hidden even if it looks harmless."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", name).strip("_").lower()
    return bool(_SECRET_NAME.search(name) or _PRIVATE_NAME.search(words))


def looks_like_an_identifier(number: Any) -> bool:
    """Return whether a number is too long to be a setting, like a card or account number."""
    is_large = _LARGEST_SETTING < abs(number) < 1e20
    return bool(is_large and number == int(number) and len(str(abs(int(number))).rstrip("0")) > 3)


def documented_words(estimator: Any) -> set[str]:
    """Return the names of an estimator's parameters and steps, and every word in its and its parts' docstrings."""
    parameters = estimator.get_params(deep=True) if _is_estimator(estimator) else {}
    parts = [estimator, *filter(_is_estimator, parameters.values())]
    names = {word for name in parameters for word in name.split("__")}
    return names.union(*(_words_about(base) for part in parts for base in type(part).__mro__))


@cache
def _words_about(kind: type) -> frozenset[str]:
    documents: Iterable[Any] = (kind.__doc__, getattr(vars(kind).get("__init__"), "__doc__", None))
    return frozenset(re.findall(r"\w+(?:[:+-]\w+)*", " ".join(text for text in documents if isinstance(text, str))))


def _is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def _is_plain(text: str, words: Collection[str]) -> bool:
    is_word = text in words or all(part in words for part in text.split("__"))  # a nested parameter's name
    return is_word or text in ("", "estimator", "params") or is_common_setting(text) or _is_loaded(text)


def _is_loaded(path: str) -> bool:
    """Return whether the text names something in a module that is already imported. It imports nothing."""
    module, _, name = path.replace(":", ".").rpartition(".")
    return module in sys.modules and name in dir(sys.modules[module])


def redact(text: str) -> str:
    """Blank out every secret that this process was given, and any in an address."""
    storage = getattr(sys.modules.get("fsspec.config"), "conf", {})  # the statistics may not import fsspec
    for secret in sorted({*_secrets(os.environ), *_secrets(storage)}, key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    return _IN_ADDRESS.sub(HIDDEN, text)


def _secrets(settings: Mapping[str, Any]) -> Iterator[str]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from _secrets(value)
        elif isinstance(value, str) and len(value) >= _SHORTEST and (name == "key" or _SECRET_NAME.search(name)):
            yield value


def digest_comment(sql: str) -> str:
    """Return the comment that follows SQL with hidden constants, by which a run folder tells it from other SQL."""
    return f"/* {seeds.digest(sql)[:8]} */"


def without_digest(sql: str) -> str:
    """Remove the `digest_comment`, since trying every value against it would reveal a short constant."""
    return re.sub(r" /\* [0-9a-f]{8} \*/$", "", sql)
