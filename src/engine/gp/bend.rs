//! Maps of the unit interval onto itself, between a linear scale and a log scale.

/// It holds the factor by which the ends of the range differ, less one.
#[derive(Clone, Copy, Debug, Default)]
pub enum Bend {
    #[default]
    Straight,
    /// Stretches the low end of a linear range.
    ToLog(f64),
    /// Stretches the high end of a log range.
    ToLinear(f64),
}

impl Bend {
    /// The log scale of a linear range whose ends differ by this factor.
    pub fn towards_log(ratio: f64) -> Self {
        if ratio > 1.0 {
            Self::ToLog(ratio - 1.0)
        } else {
            Self::Straight
        }
    }

    pub fn inverse(self) -> Self {
        match self {
            Self::Straight => Self::Straight,
            Self::ToLog(strength) => Self::ToLinear(strength),
            Self::ToLinear(strength) => Self::ToLog(strength),
        }
    }

    /// The value and the slope. An earlier result may lie beyond the steep end, where it goes on as a line.
    pub fn at(self, unit: f64) -> (f64, f64) {
        match self {
            Self::Straight => (unit, 1.0),
            Self::ToLog(strength) => {
                let whole = strength.ln_1p();
                let inside = unit.max(0.0);
                let slope = strength / (whole * (1.0 + strength * inside));
                let value = (strength * inside).ln_1p() / whole;
                (value + slope * (unit - inside), slope)
            }
            Self::ToLinear(strength) => {
                let whole = strength.ln_1p();
                let inside = unit.min(1.0);
                let slope = whole * (whole * inside).exp() / strength;
                let value = (whole * inside).exp_m1() / strength;
                (value + slope * (unit - inside), slope)
            }
        }
    }
}

#[test]
fn a_bend_has_the_slope_that_it_gives_and_its_inverse_undoes_it() {
    use crate::engine::testing::assert_gradient;
    let bend = Bend::towards_log(30.0);
    for (bend, unit) in [
        (bend, 0.3),
        (bend, -0.2),
        (bend.inverse(), 0.3),
        (bend.inverse(), 1.2),
    ] {
        assert_gradient(|x| (bend.at(x[0]).0, vec![bend.at(x[0]).1]), &[unit], 1);
    }
    assert!((bend.inverse().at(bend.at(0.3).0).0 - 0.3).abs() < 1e-12);
}
