/// Returns from the function with an error that says what is wrong with the caller's input.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err(radonite_device::Error::Invalid(format!($($message)*)))
    };
}
pub(crate) use refuse;
