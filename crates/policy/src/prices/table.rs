//! The makers' list prices on 2027-01-01, as LiteLLM 1.115.1 has gathered them. docs/concepts/costs.md repeats the date.

/// Dollars for a million tokens of uncached input, cache reads, cache writes and output.
type Rates = [f64; 4];

/// A model, its rates, and the higher ones of a request with more than so many tokens of input.
type Row = (&'static str, Rates, Option<(u64, Rates)>);

pub(super) const TABLE: &[Row] = &[
    ("claude-fable-5-2", [8.0, 0.2, 10.0, 40.0], None),
    ("claude-fable-5-1", [10.0, 0.25, 12.5, 50.0], None),
    ("claude-fable-5", [10.0, 1.0, 12.5, 50.0], None),
    ("claude-opus-5-5", [4.0, 0.2, 5.0, 20.0], None),
    ("claude-opus-5", [5.0, 0.5, 6.25, 25.0], None),
    ("claude-opus-4-8", [5.0, 0.5, 6.25, 25.0], None),
    ("claude-opus-4-7", [5.0, 0.5, 6.25, 25.0], None),
    ("claude-opus-4-6", [5.0, 0.5, 6.25, 25.0], None),
    ("claude-opus-4-5", [5.0, 0.5, 6.25, 25.0], None),
    ("claude-sonnet-5-5", [2.0, 0.1, 2.5, 10.0], None),
    ("claude-sonnet-5", [2.0, 0.2, 2.5, 10.0], None),
    ("claude-sonnet-4-6", [3.0, 0.3, 3.75, 15.0], None),
    ("claude-haiku-5-5", [0.1, 0.01, 0.125, 0.5], Some((100_000, [0.5, 0.05, 0.625, 2.5]))),
    ("claude-haiku-4-5", [1.0, 0.1, 1.25, 5.0], None),
    ("gpt-6.3-astra", [8.0, 0.4, 10.0, 40.0], Some((272_000, [16.0, 0.8, 20.0, 60.0]))),
    ("gpt-6.2-astra", [8.0, 0.4, 10.0, 40.0], Some((272_000, [16.0, 0.8, 20.0, 60.0]))),
    ("gpt-6.2-sol", [2.0, 0.1, 2.5, 10.0], Some((272_000, [4.0, 0.2, 5.0, 15.0]))),
    ("gpt-6.1-sol", [2.0, 0.1, 2.5, 10.0], Some((272_000, [4.0, 0.2, 5.0, 15.0]))),
    ("gpt-6.1-terra", [1.0, 0.05, 1.25, 5.0], Some((272_000, [2.0, 0.1, 2.5, 7.5]))),
    ("gpt-6-astra", [10.0, 1.0, 12.5, 50.0], Some((272_000, [20.0, 2.0, 25.0, 75.0]))),
    ("gpt-6-sol", [2.0, 0.2, 2.5, 10.0], Some((272_000, [4.0, 0.4, 5.0, 15.0]))),
    ("gpt-6-luna", [0.1, 0.01, 0.125, 0.5], Some((272_000, [0.2, 0.02, 0.25, 0.75]))),
    ("gpt-5.6-sol", [5.0, 0.5, 6.25, 30.0], Some((272_000, [10.0, 1.0, 12.5, 45.0]))),
    ("gpt-5.6-terra", [2.0, 0.2, 2.5, 12.0], Some((272_000, [4.0, 0.4, 5.0, 18.0]))),
    ("gpt-5.6-luna", [0.2, 0.02, 0.25, 1.2], Some((272_000, [0.4, 0.04, 0.5, 1.8]))),
    ("gpt-5.5", [5.0, 0.5, 5.0, 30.0], Some((272_000, [10.0, 1.0, 10.0, 45.0]))),
    ("gpt-5.4", [2.5, 0.25, 2.5, 15.0], Some((272_000, [5.0, 0.5, 5.0, 22.5]))),
    ("gpt-5.4-mini", [0.75, 0.075, 0.75, 4.5], None),
    ("gpt-5.3-codex", [1.75, 0.175, 1.75, 14.0], None),
    ("gemini-4-argon", [4.0, 0.2, 4.0, 20.0], None),
    ("gemini-4-carbon", [4.0, 0.2, 4.0, 20.0], None),
    ("gemini-4-neon", [3.0, 0.15, 3.0, 15.0], None),
    ("gemini-4-hydrogen", [1.5, 0.075, 1.5, 7.5], None),
    ("gemini-3.8-flash", [0.75, 0.075, 0.75, 3.75], None),
    ("gemini-3.7-flash", [0.75, 0.075, 0.75, 3.75], None),
    ("gemini-3.6-flash", [0.75, 0.075, 0.75, 3.75], None),
    ("gemini-3.5-flash", [1.5, 0.15, 1.5, 9.0], None),
    ("gemini-3.5-flash-lite", [0.3, 0.03, 0.3, 2.5], None),
    ("gemini-3.1-pro-preview", [2.0, 0.2, 2.0, 12.0], Some((200_000, [4.0, 0.4, 4.0, 18.0]))),
];
