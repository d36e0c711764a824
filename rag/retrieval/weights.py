"""Fitted by eval/tune.py. The same weights serve every forum."""

# For a paste with an error in it.
ERROR_WEIGHTS = {
    "error_words": 1.99,
    "error_phrases": 1.48,
    "same_error": 1.28,
    "error_meaning": 1.74,
    "reworded_error": 1.59,
    "reworded_meaning": 1.36,
    "dtypes": 1.12,
    "headline_words": 1.11,
    "context_words": 2.19,
    "title_words": 0.96,
    "context_meaning": 2.25,
    "fix_meaning": 1.42,
    "referrals": 1.08,
    "inbound_links": 0.91,
    "recency": 0.4,
}
# For a plain question.
QUESTION_WEIGHTS = {
    "headline_words": 1.09,
    "context_words": 3.72,
    "title_words": 1.33,
    "context_meaning": 2.11,
    "fix_meaning": 1.66,
    "referrals": 1.76,
    "inbound_links": 2.14,
    "recency": 0.71,
}
# The log-odds that a result for an error is relevant.
CONFIDENCE_WEIGHTS = {
    "bias": -4.3,
    "same_error": 1.8,
    "reworded_error": 2.57,
    "error_meaning": 1.43,
    "context_meaning": 1.95,
    "phrases_found": 1.64,
    "title_words": 0.48,
    "other_subject": -1.28,
    "only_generic": -0.23,
}
