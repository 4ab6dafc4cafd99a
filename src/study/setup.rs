//! The one list of a study's settings, from which come the whole [`Spec`] and the [`Patch`] that
//! changes it. The campaign file, `create` and the `set-` verbs all speak in patches.
//!
//! A new setting takes a line here, and a flag in the catalogue if a verb sets it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};

use super::{Charter, EarlyStopping};
use crate::engine::{Acqf, Constraints, Metrics, Objectives, Profile, Strategy};
use crate::space::{Beliefs, Bounds, Pool, Space, Written};

macro_rules! settings {
    (
        required { $($required:ident: $required_type:ty,)+ }
        defaulted { $($(#[$note:meta])* $defaulted:ident: $defaulted_type:ty,)+ }
    ) => {
        /// What a study optimizes, and how.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        pub struct Spec {
            $(pub $required: $required_type,)+
            $($(#[$note])* #[serde(default)] pub $defaulted: $defaulted_type,)+
        }

        impl Spec {
            pub fn new($($required: $required_type),+) -> Self {
                Self {
                    $($required,)+
                    $($defaulted: Default::default(),)+
                }
            }
        }

        settings!(patch $($required: $required_type,)+ $($defaulted: $defaulted_type,)+);
    };

    (patch $($key:ident: $type:ty,)+) => {
        /// New values for some settings. The others keep theirs.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct Patch {
            $(
                #[serde(deserialize_with = "given", skip_serializing_if = "Option::is_none")]
                pub $key: Option<$type>,
            )+
            /// With `space`: the value of a parameter in the earlier trials that lack it.
            #[serde(skip_serializing_if = "Written::is_empty")]
            pub so_far: Written,
        }

        impl Patch {
            pub const KEYS: &[&str] = &[$(stringify!($key)),+];



            /// This patch, with `other`'s value wherever it has none.
            pub fn or(self, other: Self) -> Self {
                Self {
                    $($key: self.$key.or(other.$key),)+
                    so_far: self.so_far,
                }
            }

            /// This patch, less what `other` says too.
            pub fn beyond(self, other: &Self) -> Self {
                Self {
                    $($key: self.$key.filter(|value| Some(value) != other.$key.as_ref()),)+
                    so_far: self.so_far,
                }
            }

            /// This patch, less the settings that `keeps` turns down.
            pub fn only(self, keeps: impl Fn(&str) -> bool) -> Self {
                Self {
                    $($key: self.$key.filter(|_| keeps(stringify!($key))),)+
                    so_far: self.so_far,
                }
            }

            /// The names of the settings that it has.
            pub fn keys(&self) -> Vec<&'static str> {
                let keys = [$(self.$key.as_ref().map(|_| stringify!($key))),+];
                keys.into_iter().flatten().collect()
            }
        }

        impl From<Spec> for Patch {
            fn from(spec: Spec) -> Self {
                Self {
                    $($key: Some(spec.$key),)+
                    so_far: Written::new(),
                }
            }
        }

        impl Spec {
            pub(super) fn overwrite(&mut self, patch: Patch) {
                $(if let Some(value) = patch.$key {
                    self.$key = value;
                })+
            }
        }
    };
}

settings! {
    required {
        space: Space,
        objectives: Objectives,
        seed: u64,
    }
    defaulted {
        name: String,
        context: String,
        budget: Option<u64>,
        /// The metric that the search is to buy the most for, and the total at which the campaign ends.
        cost: Option<String>,
        cost_budget: Option<f64>,
        /// As they were written.
        rules: Vec<String>,
        pool: Option<Arc<Pool>>,
        shared: Option<Shared>,
        early_stopping: Option<EarlyStopping>,
        constraints: Constraints,
        strategy: Strategy,
        /// This and the next two leave the choice to the strategy while they are unset.
        acqf: Option<Acqf>,
        kernel: Option<Profile>,
        beta: Option<f64>,
        /// The worst value of an objective that still adds hypervolume.
        reference: Metrics,
        belief: Beliefs,
        /// Whole or partial configs to run first.
        start: Vec<Written>,
        /// A person's bounds, which nothing that is dispatched may leave.
        bounds: Bounds,
        /// The agent's bounds, which only guide the engine.
        focus: Bounds,
        agent: Option<Charter>,
        /// Whether a person must approve each point that they did not choose.
        approval: bool,
    }
}

/// Tells a setting that is `null`, and so is unset, from one that is left out.
fn given<'de, T: Deserialize<'de>, D: Deserializer<'de>>(source: D) -> Result<Option<T>, D::Error> {
    T::deserialize(source).map(Some)
}

/// Parameters that the slots of a group have in common.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Shared {
    pub parameters: Vec<String>,
    /// Slots by group.
    #[serde(default)]
    pub groups: BTreeMap<String, Vec<String>>,
    /// How many trials a group runs at one setting.
    pub hold: Option<usize>,
}
