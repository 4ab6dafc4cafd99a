//! The constants of `auto` and of knowledge. They are learnt on the development set by `benches/development/learn.py`,
//! which prints new values for this file. Users have no way to set them.

use serde::{Deserialize, Serialize};

/// A variance is that of standardized results. "Log" means that the value is a natural logarithm.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tuning {
    /// How many points are drawn before the model takes over.
    pub start_points: f64,
    /// The share of each range that they cover.
    pub start_width: f64,
    /// Above zero, they are pushed towards the rim of that share, where they tell more of slopes.
    pub start_push: f64,
    /// Above zero, they are moved towards more of each amount.
    pub start_lean: f64,

    /// The log of the typical lengthscale among five parameters.
    pub lengthscale: f64,
    /// The power of the number of parameters with which it grows.
    pub lengthscale_growth: f64,
    /// The log of how much longer it is for an unordered choice, whose levels are a whole width apart.
    pub choice_stretch: f64,
    /// The deviation that all log lengthscales share, and the one that each has to itself.
    pub shared_spread: f64,
    pub own_spread: f64,
    /// The log variance of a function's level. Chosen results are no fair sample, so their mean is a poor guess.
    pub level_variance: f64,
    /// The means and deviations of the log variances of the signal and of the noise.
    pub signal: f64,
    pub signal_spread: f64,
    pub noise: f64,
    pub noise_spread: f64,

    /// The mean log variances of all slopes together and of all curvatures, and their deviation.
    pub slopes: f64,
    pub curvatures: f64,
    pub trend_spread: f64,
    /// The mean and the log variance of a curvature that all ranges have in common.
    pub bowl: f64,
    pub bowl_variance: f64,
    /// The mean and the log variance of how much better it is to have more of every amount.
    pub lean: f64,
    pub lean_variance: f64,
    /// How far a positive range is taken towards a log scale: 0 is not at all, and 1 is wholly.
    pub bend: f64,

    /// The evidence, in nats, that each warp needs over none.
    pub log_handicap: f64,
    pub soft_tail_handicap: f64,
    pub hard_tail_handicap: f64,
    pub plateau_handicap: f64,
    pub sigmoid_handicap: f64,

    /// The log of the factor on each deviation: at the start, at the end of the budget, and what is
    /// added to it over the last experiments.
    pub early_boldness: f64,
    pub late_boldness: f64,
    pub closing_boldness: f64,
    /// A wrong guess costs little where it is stopped early. If that is at once, these are added to the log of the
    /// early boldness and to the cost of an end.
    pub stopping_boldness: f64,
    pub stopping_edges: f64,

    /// The power of its cost that a score is divided by, at the start and at the end of the budget.
    pub early_thrift: f64,
    pub late_thrift: f64,
    /// What that adds to the log of the boldness and to the cost of an end. It already pulls far out, to cheap corners.
    pub thrifty_boldness: f64,
    pub thrifty_edges: f64,

    /// What an end of a range costs, in nats, before the results say anything.
    pub edge_cost: f64,
    /// What is added for each standard error by which results have been worse further out.
    pub edge_by_decline: f64,
    /// What is added as results crowd near the worst one, as they do around a narrow peak.
    pub edge_by_crowding: f64,
    /// What is added as the best result stays near the middle while the results grow in number.
    pub edge_by_middle: f64,
    /// The share of that cost that is gone at the end of the budget.
    pub edge_fade: f64,
    /// The log of the share of it that is left beside a belief or a related campaign.
    pub informed_edges: f64,

    /// In a space of log scales: the logs of the shares that are left of the bowl and of the cost of edges.
    pub wide_bowl: f64,
    pub wide_edges: f64,
    /// What is added there to `lean` and to `lengthscale`.
    pub wide_lean: f64,
    pub wide_lengthscale: f64,

    /// The chance that a point of the start, after the first two, follows a claim of a belief.
    pub belief_followed: f64,
    /// The logs of how far the ends of a believed interval are blurred, as a share of its width, and
    /// of how far outside it half the cost is reached.
    pub belief_softness: f64,
    pub belief_reach: f64,
    /// The mean and the log variance of how much worse results are far from what is believed.
    pub belief_weight: f64,
    pub belief_variance: f64,
    /// The log variance of what all claims have in common of that.
    pub belief_shared: f64,
    /// What a point far from a claim costs in the search, in nats.
    pub belief_pull: f64,
    /// The log of the number of results after which half of that is gone.
    pub belief_fade: f64,
    /// The powers with which it falls as the model speaks against the claim, and as the ranks of results do.
    pub belief_doubt: f64,
    pub belief_strictness: f64,
    /// The larger this is, the more a standard error of those ranks counts against a claim.
    pub belief_burden: f64,
    /// The log of what is added to the variance of its cost, so that results which all meet it say nothing.
    pub belief_floor: f64,
    /// How far a claim is judged by the ranks beside all claims, and not beside itself.
    pub belief_kinship: f64,

    /// How many of a related campaign's deviations are added to the loss that it expects of a first point.
    pub related_wariness: f64,
    /// The logs of what it costs to repeat one, and of how far that cost reaches along each axis.
    pub related_spacing: f64,
    pub related_radius: f64,
    /// The mean and the log variance of the weight of all campaigns together.
    pub related_weight: f64,
    pub related_variance: f64,
    /// The log of what is added to a guide's variance among the results, so that a flat one stays flat.
    pub related_floor: f64,
    /// How far the prior of a lengthscale moves towards those of the campaigns.
    pub related_lengthscales: f64,
    /// What is added to the log variance of the signal, with less left to explain.
    pub related_signal: f64,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            start_points: 3.67,
            start_width: 0.83,
            start_push: 0.96,
            start_lean: 0.24,
            lengthscale: -0.05,
            lengthscale_growth: 0.8,
            choice_stretch: 1.21,
            shared_spread: 0.65,
            own_spread: 0.55,
            level_variance: 2.7,
            signal: 1.65,
            signal_spread: 1.83,
            noise: -6.7,
            noise_spread: 2.8,
            slopes: -1.05,
            curvatures: -1.9,
            trend_spread: 1.49,
            bowl: 0.1,
            bowl_variance: -0.4,
            lean: 0.4,
            lean_variance: -3.28,
            bend: 0.16,
            log_handicap: 2.05,
            soft_tail_handicap: 0.3,
            hard_tail_handicap: 2.79,
            plateau_handicap: 1.16,
            sigmoid_handicap: 1.9,
            early_boldness: 0.45,
            late_boldness: 0.02,
            closing_boldness: -0.5,
            stopping_boldness: 0.5,
            stopping_edges: -0.8,
            early_thrift: 2.0,
            late_thrift: 0.6,
            thrifty_boldness: -0.15,
            thrifty_edges: 0.35,
            edge_cost: 0.3,
            edge_by_decline: 0.27,
            edge_by_crowding: 1.23,
            edge_by_middle: 1.6,
            edge_fade: 0.48,
            informed_edges: -1.18,
            wide_bowl: -2.5,
            wide_edges: -2.5,
            wide_lean: 0.25,
            wide_lengthscale: 0.25,
            belief_followed: 0.25,
            belief_softness: -1.05,
            belief_reach: -0.75,
            belief_weight: 0.1,
            belief_variance: 0.17,
            belief_shared: 2.17,
            belief_pull: 4.53,
            belief_fade: 2.3,
            belief_doubt: 1.47,
            belief_strictness: 2.40,
            belief_burden: 0.72,
            belief_floor: -4.93,
            belief_kinship: 0.7,
            related_wariness: 0.71,
            related_spacing: 1.65,
            related_radius: -1.47,
            related_weight: 0.44,
            related_variance: 0.21,
            related_floor: -1.75,
            related_lengthscales: 0.60,
            related_signal: -0.55,
        }
    }
}
