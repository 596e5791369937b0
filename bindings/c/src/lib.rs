//! eggshade's C API. cbindgen makes `include/eggshade.h` from this crate, comments included.
#![allow(clippy::missing_safety_doc, reason = "one rule holds for all: a pointer is null or is valid for its use")]

mod error;
mod optimize;
mod preshader;

use std::ffi::{CStr, CString, c_char, c_void};

/// The library's version, such as "1.2.3".
#[unsafe(no_mangle)]
pub extern "C" fn eggshade_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// A zero byte would cut the text short. Names in a shader can hold one.
fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\u{fffd}")).unwrap_or_default()
}

fn is_null(parameter: &str) -> String {
    format!("`{parameter}` is NULL")
}

unsafe fn text<'a>(start: *const c_char, parameter: &str) -> Result<&'a str, String> {
    if start.is_null() {
        return Err(is_null(parameter));
    }
    unsafe { CStr::from_ptr(start) }.to_str().map_err(|_| format!("`{parameter}` is not UTF-8"))
}

/// An array of no items may be null.
unsafe fn items<'a, T>(start: *const T, count: usize, parameter: &str) -> Result<&'a [T], String> {
    match count {
        0 => Ok(&[]),
        _ if start.is_null() => Err(is_null(parameter)),
        _ => Ok(unsafe { std::slice::from_raw_parts(start, count) }),
    }
}

unsafe fn bytes<'a>(start: *const c_void, size: usize, parameter: &str) -> Result<&'a [u8], String> {
    unsafe { items(start.cast(), size, parameter) }
}

/// Stores a new object through an output parameter, or null if it cannot be made.
unsafe fn create<T>(out: *mut *mut T, parameter: &str, make: impl FnOnce() -> Result<T, String>) -> *mut error::Error {
    error::attempt(|| {
        if out.is_null() {
            return Err(is_null(parameter));
        }
        unsafe { out.write(std::ptr::null_mut()) };
        unsafe { out.write(Box::into_raw(Box::new(make()?))) };
        Ok(())
    })
}

unsafe fn free<T>(object: *mut T) {
    if !object.is_null() {
        drop(unsafe { Box::from_raw(object) });
    }
}
