//! Dense algebra: nalgebra owns the matrices, and faer works on zero-copy views of them.
//!
//! Everything here runs on one thread, so that results do not depend on the thread count.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::{factor, inverse};
use faer::linalg::{matmul::matmul, triangular_solve};
use faer::{Accum, MatMut, MatRef, Par};

pub type Matrix = nalgebra::DMatrix<f64>;

pub fn view(matrix: &Matrix) -> MatRef<'_, f64> {
    MatRef::from_column_major_slice(matrix.as_slice(), matrix.nrows(), matrix.ncols())
}

fn view_mut(matrix: &mut Matrix) -> MatMut<'_, f64> {
    let (rows, columns) = matrix.shape();
    MatMut::from_column_major_slice_mut(matrix.as_mut_slice(), rows, columns)
}

pub fn column(matrix: &Matrix, index: usize) -> &[f64] {
    &matrix.as_slice()[index * matrix.nrows()..][..matrix.nrows()]
}

pub fn column_mut(matrix: &mut Matrix, index: usize) -> &mut [f64] {
    let rows = matrix.nrows();
    &mut matrix.as_mut_slice()[index * rows..][..rows]
}

/// Stacks points as rows, so that each parameter's values lie together for the vector units.
pub fn rows(points: &[impl AsRef<[f64]>], dimensions: usize) -> Matrix {
    Matrix::from_fn(points.len(), dimensions, |row, axis| {
        points[row].as_ref()[axis]
    })
}

/// `target += factor * left * right`
pub fn add_product(target: &mut Matrix, factor: f64, left: MatRef<f64>, right: MatRef<f64>) {
    matmul(view_mut(target), Accum::Add, left, right, factor, Par::Seq);
}

pub fn product(left: MatRef<f64>, right: MatRef<f64>) -> Matrix {
    let mut target = Matrix::zeros(left.nrows(), right.ncols());
    add_product(&mut target, 1.0, left, right);
    target
}

/// The lower factor L of L Lᵀ. Its upper triangle is never read.
#[derive(Clone)]
pub struct Cholesky(Matrix);

impl Cholesky {
    /// Factors a symmetric matrix given by its lower triangle, if it is positive definite.
    pub fn new(mut lower: Matrix) -> Option<Self> {
        let scratch =
            factor::cholesky_in_place_scratch::<f64>(lower.nrows(), Par::Seq, Default::default());
        let mut buffer = MemBuffer::new(scratch);
        let stack = MemStack::new(&mut buffer);
        factor::cholesky_in_place(
            view_mut(&mut lower),
            Default::default(),
            Par::Seq,
            stack,
            Default::default(),
        )
        .ok()?;
        Some(Self(lower))
    }

    pub fn lower(&self) -> Matrix {
        self.0.lower_triangle()
    }

    /// The factor of a larger matrix, given L⁻¹ times its new columns, and the factor of what
    /// those leave unexplained of its new corner.
    pub fn extended(&self, whitened: &Matrix, corner: &Self) -> Self {
        let (old, new) = whitened.shape();
        let mut lower = Matrix::zeros(old + new, old + new);
        for index in 0..old {
            column_mut(&mut lower, index)[index..old]
                .copy_from_slice(&column(&self.0, index)[index..]);
        }
        lower.view_mut((old, 0), (new, old)).tr_copy_from(whitened);
        lower.view_mut((old, old), (new, new)).copy_from(&corner.0);
        Self(lower)
    }

    pub fn half_log_determinant(&self) -> f64 {
        (0..self.0.nrows())
            .map(|index| self.0[(index, index)].ln())
            .sum()
    }

    /// L⁻¹ `right`
    pub fn solve(&self, mut right: Matrix) -> Matrix {
        triangular_solve::solve_lower_triangular_in_place(
            view(&self.0),
            view_mut(&mut right),
            Par::Seq,
        );
        right
    }

    /// L⁻ᵀ `right`
    pub fn solve_transposed(&self, mut right: Matrix) -> Matrix {
        triangular_solve::solve_upper_triangular_in_place(
            view(&self.0).transpose(),
            view_mut(&mut right),
            Par::Seq,
        );
        right
    }

    /// The lower triangle of (L Lᵀ)⁻¹.
    pub fn inverse(&self) -> Matrix {
        let size = self.0.nrows();
        let mut result = Matrix::zeros(size, size);
        let mut buffer = MemBuffer::new(inverse::inverse_scratch::<f64>(size, Par::Seq));
        inverse::inverse(
            view_mut(&mut result),
            view(&self.0),
            Par::Seq,
            MemStack::new(&mut buffer),
        );
        result
    }
}
