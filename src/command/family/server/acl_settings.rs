//! The settings of access control.

use super::setting::{AnySetting, COUNT, IMMUTABLE, Setting, Syntax, TextSetting};
use crate::value::Value;

const NUMBERS: &[Setting] = &[
    Setting {
        names: &["acl-pubsub-default"],
        syntax: Syntax::Choice(&["allchannels", "resetchannels"]),
        get: |cx| Ok((!*cx.acl().users.lock().grants_channels()).into()),
        set: Some(|cx, choice| {
            *cx.acl().users.lock().grants_channels() = choice == 0;
            Ok(())
        }),
    },
    Setting {
        names: &["acllog-max-len"],
        syntax: COUNT,
        get: |cx| Ok(cx.acl().log.lock().capacity.try_into().unwrap_or(i64::MAX)),
        set: Some(|cx, len| {
            cx.acl().log.lock().capacity = len.try_into().unwrap_or(usize::MAX);
            Ok(())
        }),
    },
];

const TEXTS: &[TextSetting] = &[
    TextSetting {
        names: &["aclfile"],
        get: |cx| match &cx.acl().users.lock().file {
            Some(path) => path.as_os_str().as_encoded_bytes().into(),
            None => Value::default(),
        },
        check: Err(IMMUTABLE),
    },
    TextSetting {
        names: &["requirepass"],
        get: |cx| cx.acl().users.lock().required_password().clone(),
        check: Ok(|_, text| {
            let password = Value::from(text);
            Ok(Box::new(move |cx| {
                cx.require_password(&password);
                Ok(())
            }))
        }),
    },
];

pub(super) fn settings() -> impl Iterator<Item = &'static dyn AnySetting> {
    let numbers = NUMBERS.iter().map(|setting| setting as &dyn AnySetting);
    numbers.chain(TEXTS.iter().map(|setting| setting as &dyn AnySetting))
}
