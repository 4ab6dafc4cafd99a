//! Bounded minimization with a budget of evaluations, on basin's L-BFGS-B.

use std::cell::RefCell;

use basin::{
    BoxBounds, ConstraintDescription, ConstraintSet, Constraints, CostFunction, Executor,
    FirstOrderState, Gradient, Lbfgsb,
};

/// One variable: its limits, and the size of a sensible first step.
#[derive(Clone, Copy)]
pub struct Variable {
    pub lower: f64,
    pub upper: f64,
    pub scale: f64,
}

/// Gives a value and its gradient.
type Cost<'a> = &'a dyn Fn(&[f64]) -> (f64, Vec<f64>);

/// Returns the best point seen and its cost. A cost that is not finite ends the search.
/// `tolerance` is the gradient, per scale, that counts as flat.
pub fn minimize(
    cost: Cost,
    start: &[f64],
    variables: &[Variable],
    evaluations: usize,
    tolerance: f64,
) -> (Vec<f64>, f64) {
    let scaled = |value: &dyn Fn(usize, &Variable) -> f64| -> Vec<f64> {
        variables
            .iter()
            .enumerate()
            .map(|(index, variable)| value(index, variable) / variable.scale)
            .collect()
    };
    let progress = RefCell::new(Progress {
        best: (start.to_vec(), f64::INFINITY),
        left: evaluations,
    });
    let (lower, upper) = (
        scaled(&|_, variable| variable.lower),
        scaled(&|_, variable| variable.upper),
    );
    let start = scaled(&|index, variable| start[index].clamp(variable.lower, variable.upper));
    let solver = Lbfgsb::new()
        .with_absolute_projected_gradient_tolerance(tolerance)
        .with_m_capacity(8);
    let problem = Problem {
        cost,
        variables,
        lower,
        upper,
        progress: &progress,
    };
    // However the solver ends, the best point so far is the answer.
    let _ = Executor::new(problem, solver, FirstOrderState::new(start))
        .max_iter(evaluations as u64)
        .run();
    progress.into_inner().best
}

struct Progress {
    best: (Vec<f64>, f64),
    left: usize,
}

struct Problem<'a> {
    cost: Cost<'a>,
    variables: &'a [Variable],
    lower: Vec<f64>,
    upper: Vec<f64>,
    progress: &'a RefCell<Progress>,
}

struct Stop;

impl Constraints for Problem<'_> {
    type Set = ConstraintSet<BoxBounds<Vec<f64>>>;

    fn constraints(&self) -> <Self::Set as ConstraintDescription>::Borrowed<'_> {
        ConstraintSet::new().with_bounds(BoxBounds::new(Some(&self.lower), Some(&self.upper)))
    }
}

impl CostFunction for Problem<'_> {
    type Param = Vec<f64>;
    type Output = f64;
    type Error = Stop;

    fn cost(&self, scaled: &Vec<f64>) -> Result<f64, Stop> {
        Ok(self.cost_and_gradient(scaled)?.0)
    }
}

impl Gradient for Problem<'_> {
    type Gradient = Vec<f64>;

    fn gradient(&self, scaled: &Vec<f64>) -> Result<Vec<f64>, Stop> {
        Ok(self.cost_and_gradient(scaled)?.1)
    }

    fn cost_and_gradient(&self, scaled: &Vec<f64>) -> Result<(f64, Vec<f64>), Stop> {
        let mut progress = self.progress.borrow_mut();
        progress.left = progress.left.checked_sub(1).ok_or(Stop)?;
        let point: Vec<f64> = scaled
            .iter()
            .zip(self.variables)
            .map(|(x, variable)| x * variable.scale)
            .collect();
        let (value, mut gradient) = (self.cost)(&point);
        if !value.is_finite() || gradient.iter().any(|slope| !slope.is_finite()) {
            return Err(Stop);
        }
        if value < progress.best.1 {
            progress.best = (point, value);
        }
        gradient
            .iter_mut()
            .zip(self.variables)
            .for_each(|(slope, variable)| *slope *= variable.scale);
        Ok((value, gradient))
    }

    fn cost_and_gradient_into(
        &self,
        scaled: &Vec<f64>,
        gradient: &mut Vec<f64>,
    ) -> Result<f64, Stop> {
        let (value, slopes) = self.cost_and_gradient(scaled)?;
        *gradient = slopes;
        Ok(value)
    }
}
