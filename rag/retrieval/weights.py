"""Fitted by eval/tune.py. The same weights serve every forum."""

# For a paste with an error in it.
ERROR_WEIGHTS = {
    "error_words": 1.99,
    "error_phrases": 1.48,
    "same_error": 1.28,
    "error_meaning": 1.77,
    "reworded_error": 1.58,
    "reworded_meaning": 1.34,
    "dtypes": 1.12,
    "headline_words": 1.11,
    "context_words": 2.18,
    "title_words": 0.93,
    "context_meaning": 2.21,
    "fix_meaning": 1.41,
    "referrals": 1.12,
    "inbound_links": 0.95,
    "recency": 0.41,
}
# For a plain question.
QUESTION_WEIGHTS = {
    "headline_words": 1.09,
    "context_words": 3.69,
    "title_words": 1.09,
    "context_meaning": 1.97,
    "fix_meaning": 1.75,
    "referrals": 1.68,
    "inbound_links": 2.24,
    "recency": 0.78,
}
# The log-odds that a result for an error is relevant.
CONFIDENCE_WEIGHTS = {
    "bias": -3.75,
    "same_error": 0.99,
    "reworded_error": 2.19,
    "error_meaning": 1.09,
    "context_meaning": 2.21,
    "phrases_found": 1.57,
    "title_words": 1.17,
    "only_generic": -1.09,
}
