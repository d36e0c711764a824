"""Fitted by eval/tune.py. The same weights serve every forum."""

# For a paste with an error in it.
ERROR_WEIGHTS = {
    "error_words": 1.94,
    "error_phrases": 1.56,
    "same_error": 1.24,
    "error_meaning": 1.75,
    "reworded_error": 1.58,
    "reworded_meaning": 1.31,
    "dtypes": 1.23,
    "headline_words": 1.1,
    "context_words": 2.19,
    "title_words": 0.92,
    "context_meaning": 2.2,
    "fix_meaning": 1.41,
    "referrals": 1.12,
    "inbound_links": 0.94,
    "recency": 0.41,
}
# For a plain question.
QUESTION_WEIGHTS = {
    "headline_words": 1.08,
    "context_words": 3.7,
    "title_words": 1.09,
    "context_meaning": 1.97,
    "fix_meaning": 1.75,
    "referrals": 1.68,
    "inbound_links": 2.24,
    "recency": 0.77,
}
# The log-odds that a result for an error is relevant.
CONFIDENCE_WEIGHTS = {
    "bias": -3.68,
    "same_error": 1.04,
    "reworded_error": 2.18,
    "error_meaning": 1.01,
    "context_meaning": 1.96,
    "phrases_found": 1.69,
    "title_words": 1.28,
    "only_generic": -1.58,
}
