//! Failures, as text.

use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

/// Why a call failed.
pub struct Error(CString);

/// Does a call's work. No panic gets past this.
pub fn attempt(work: impl FnOnce() -> Result<(), String>) -> *mut Error {
    let outcome =
        catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err("this call met a bug in eggshade".into()));
    outcome.err().map_or(ptr::null_mut(), |message| Box::into_raw(Box::new(Error(crate::c_string(&message)))))
}

/// What went wrong, for a person to read. It lives as long as the error, and is empty for NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eggshade_error_message(error: *const Error) -> *const c_char {
    unsafe { error.as_ref() }.map_or(c"", |error| &error.0).as_ptr()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn eggshade_error_free(error: *mut Error) {
    unsafe { crate::free(error) }
}
