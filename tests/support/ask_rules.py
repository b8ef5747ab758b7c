"""Random `ask_when` rules, and arguments for them to read."""

from hypothesis import strategies as st

_TEXTS = st.sampled_from(["staff", "Public", "o'brien", "a.c", "abc", "[a]*", "two\nlines", ""])
_QUOTED = _TEXTS.map(lambda text: "'" + text.replace("'", "''") + "'")
_NUMBERS = st.sampled_from([-3.0, 0.0, 0.5, 2.0, 150.0])
_SIGNS = st.sampled_from(["=", "!=", "<>", "<", "<=", ">", ">="])
_NOT = st.sampled_from(["", "NOT "])
_AMOUNTS = st.sampled_from(
    ["amount", '"unit price"', "payee.debt", "abs(amount)", "length(audience)", 'amount - 2 * "unit price" + 1']
)
_AUDIENCES = st.sampled_from(["audience", "lower(audience)", "upper(audience)"])
_PATTERNS = st.sampled_from(["'%c'", "'a_c'", "'a.c'", "'p%'", "'%b%'", "'[a]*'", "'t%s'"])

RULES = st.recursive(
    st.one_of(
        st.builds("{} {} {}".format, _AMOUNTS, _SIGNS, _NUMBERS | _AMOUNTS),
        st.builds("{} {} {}".format, _AUDIENCES, _SIGNS, _QUOTED),
        st.builds("{} {}IN ({}, {})".format, _AUDIENCES, _NOT, _QUOTED, _QUOTED),
        st.builds("amount {}in ({}, {})".format, _NOT, _NUMBERS, _NUMBERS),
        st.builds("{} {}BETWEEN {} AND {}".format, _AMOUNTS, _NOT, _NUMBERS, _NUMBERS),
        st.builds("audience {}{} {}".format, _NOT, st.sampled_from(["LIKE", "ILIKE"]), _PATTERNS),
        st.builds("amount IS {}NULL".format, _NOT),
        st.sampled_from(["urgent", "urgent = FALSE", "TRUE", "false"]),
    ),
    lambda rules: st.one_of(
        st.builds("{} {} {}".format, rules, st.sampled_from(["AND", "or"]), rules),
        st.builds("{}({})".format, _NOT, rules),
    ),
    max_leaves=5,
)

_FIELDS = {
    "amount": _NUMBERS,
    "unit price": _NUMBERS,
    "payee": st.fixed_dictionaries({"debt": _NUMBERS}),
    "audience": _TEXTS,
    "urgent": st.booleans(),
}
WELL_TYPED = st.fixed_dictionaries(_FIELDS)
_ODD = st.sampled_from([None, True, 1, "150", [1], {}, 1e308, 10**30, float("nan")])
ANY_ARGUMENTS = WELL_TYPED | st.fixed_dictionaries({}, optional={name: kind | _ODD for name, kind in _FIELDS.items()})
