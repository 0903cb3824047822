//! The console: who gets in, what other sites can do, and its flows in a browser.

use blobtend_testkit::tool;
use serde_json::json;

use super::text;
use crate::world::{Answer, Backend, Call, Client, Engine, World, eventually};

on_s3!(
    every_page_needs_a_session_and_keeps_text_as_text,
    long_lists_come_in_pages,
    signing_out_ends_that_session_on_every_replica,
    an_ended_session_is_forgotten_only_once_it_has_expired
);

const HOSTILE: &str = "<img src=x onerror=alert(1)>\"'&";

struct Browser {
    api: Client,
    cookie: String,
}

fn in_url(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}

fn sign_in(api: &Client, form: &str) -> Answer {
    api.without_token("POST /console/sign-in").body(form).send()
}

impl Browser {
    fn signed_in(api: &Client, token: &str) -> Self {
        let answer = sign_in(api, &format!("token={token}"));
        Self {
            api: api.clone(),
            cookie: answer.is(303).header("set-cookie").unwrap().split(';').next().unwrap().into(),
        }
    }

    fn call(&self, line: impl AsRef<str>) -> Call {
        self.api.without_token(line).header("cookie", format!("theme=é; {}", self.cookie))
    }

    #[track_caller]
    fn page(&self, path: &str) -> String {
        String::from_utf8(self.call(format!("GET {path}")).send().is(200).body.clone()).unwrap()
    }

    fn sign_out(&self) {
        self.call("POST /console/sign-out").body(format!("form_key={}", self.form_key())).send().is(303);
    }

    #[track_caller]
    fn is_sent_to_sign_in(&self) {
        let answer = self.call("GET /console").send();
        assert!(answer.is(303).header("location").unwrap().starts_with("/console/sign-in"));
    }

    fn form_key(&self) -> String {
        between(&self.page("/console"), r#"name="form_key" value=""#, "\"").unwrap().to_owned()
    }
}

fn between<'a>(page: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(page.split_once(start)?.1.split_once(end)?.0)
}

/// Leaves the owner with one image that is current, one that is removed and one that is parked.
fn history_with_a_failure(world: &World, owner: &str) -> [String; 3] {
    let owner = owner.replace('\'', r"'\''");
    let [removed, stuck, current] = world.uploads_long_ago(&owner);
    world.run("sweep").exits(0);
    let error = HOSTILE.replace('\'', "''");
    world.database.sql(format!(
        "UPDATE removals SET removed_at = NULL, answer = NULL, attempts = 5, parked = true, last_error = '{error}'
         WHERE key = '{stuck}'"
    ));
    [removed, stuck, current]
}

fn every_page_needs_a_session_and_keeps_text_as_text(world: &World) {
    let [_, stuck, current] = history_with_a_failure(world, HOSTILE);
    let (_server, api) = world.api("");
    let odd = in_url(HOSTILE);
    let upload = api.call(format!("PUT /v1/avatars/{odd}?slot={odd}")).header("on-behalf-of", HOSTILE);
    upload.body(blobtend_testkit::png(1)).send().is(200);
    world.store.put(&format!("avatars/{HOSTILE}"), "foreign");
    let run = world.run("reconcile --dry-run").json()["id"].take();
    let (browser, stuck) = (Browser::signed_in(&api, &world.token("auditor")), in_url(&stuck));

    for (path, status) in [
        ("/console".to_owned(), 200),
        (format!("/console/history?actor={odd}"), 200),
        (format!("/console/history?since={odd}"), 400),
        ("/console/search?q=%3Cimg".to_owned(), 200),
        (format!("/console/owner?id={odd}"), 200),
        (format!("/console/owner?id={odd}&at={odd}"), 200),
        (format!("/console/key?name={stuck}"), 200),
        (format!("/console/key?name=avatars/{odd}"), 200),
        (format!("/console/image?owner={odd}&key={}", in_url(&current)), 200),
        (format!("/console/image?owner={odd}&key=avatars/{odd}"), 409),
        ("/console/runs".to_owned(), 200),
        (format!("/console/runs/{run}"), 200),
        (format!("/console/runs/{odd}"), 400),
        ("/console/runs/999".to_owned(), 404),
        ("/console/queue".to_owned(), 200),
        ("/console/other".to_owned(), 404),
    ] {
        let to_sign_in = api.send(format!("GET {path}"));
        assert!(to_sign_in.is(303).header("location").unwrap().starts_with("/console/sign-in?next="));
        let answer = browser.call(format!("GET {path}")).send();
        assert!(
            answer.is(status).header("content-security-policy").unwrap().starts_with("default-src 'none'")
        );
        assert!(!String::from_utf8_lossy(&answer.body).contains("<img src=x"), "{path}");
    }
    assert!(browser.page("/console/queue").contains("onerror=alert(1)"), "the store's error is shown");
    assert!(browser.page("/console").contains("Something needs a person"));
}

fn long_lists_come_in_pages(world: &World) {
    let (_server, api) = world.api("");
    (0..45).for_each(|slot| drop(api.upload(&format!("p?slot={slot}"))));
    let browser = Browser::signed_in(&api, &api.token);
    let count = |first: &str, link: &str, item: &str| {
        let pages = std::iter::successors(Some(browser.page(first)), |page| {
            Some(browser.page(&between(page, link, "\"")?.replace("&amp;", "&")))
        });
        let counts: Vec<_> = pages.map(|page| page.matches(item).count()).collect();
        (counts.len() > 1, counts.into_iter().sum())
    };
    assert_eq!(count("/console/owner?id=p", r#"rel="next" href=""#, "Set the image"), (true, 45));
    assert_eq!(count("/console/history", r#"rel="next" href=""#, "<li value="), (true, 135));
    assert_eq!(count("/console/owner?id=p", r#"class="more" href=""#, "revision 1"), (true, 45));
    assert_eq!(count("/console/owner?id=p&at=120", r#"class="more" href=""#, "revision 1"), (true, 40));
}

fn signing_out_ends_that_session_on_every_replica(world: &World) {
    let ((_one, api), (_other, replica)) = (world.api(""), world.api(""));
    let [leaving, staying] = [(); 2].map(|()| Browser::signed_in(&api, &api.token));
    let copy = Browser { api: replica, cookie: leaving.cookie.clone() };
    copy.page("/console");

    leaving.sign_out();

    leaving.is_sent_to_sign_in();
    copy.is_sent_to_sign_in();
    staying.page("/console");
}

fn an_ended_session_is_forgotten_only_once_it_has_expired(world: &World) {
    let (_server, api) = world.api("");
    let visit = || {
        let browser = Browser::signed_in(&api, &api.token);
        browser.sign_out();
        browser
    };
    let expired = world.days_ago(1, visit);

    let browsers = [expired, visit(), visit()];

    assert_eq!(world.database.dump(&["ended_sessions"]).len(), 2);
    browsers.iter().for_each(Browser::is_sent_to_sign_in);
}

#[test]
fn the_overview_tells_of_a_failed_removal_once() {
    let world = World::local();
    history_with_a_failure(&world, "42");
    let (_server, api) = world.api("");
    let browser = Browser::signed_in(&api, &api.token);
    let told = || {
        let page = browser.page("/console");
        ["that the store refused", "parked after failing"].map(|words| page.contains(words))
    };
    assert_eq!(told(), [true, false]);

    world.run("sweep").exits(3);
    world.database.sql("UPDATE runs SET summary = replace(summary, 'queue list', 'queue')");
    assert_eq!(told(), [false, true]);
}

#[test]
fn an_erased_owners_page_names_the_files_that_may_be_theirs() {
    let world = World::local();
    world.plant(&["avatars/42/<old>.png"]);
    world.run("claim --yes").exits(0);
    world.run("erase 42 --yes").exits(3);
    let (_server, api) = world.api("");

    let page = Browser::signed_in(&api, &api.token).page("/console/owner?id=42");

    assert!(page.contains("avatars/42/&#60;old&#62;.png"), "{page}");
}

#[test]
fn a_session_takes_an_auditor_and_ends_with_its_token() {
    let world = World::local();
    let (_server, api) = world.api("");
    for token in [world.token("reader"), world.token("writer"), "blobtend_0".into(), String::new()] {
        assert_eq!(sign_in(&api, &format!("token={token}")).is(403).header("set-cookie"), None);
    }
    for (next, leads_to) in [("/console/runs", "/console/runs"), ("//elsewhere.example", "/console")] {
        let answer = sign_in(&api, &format!("token={}&next={next}", api.token));
        let cookie = answer.has("location", leads_to).header("set-cookie").unwrap();
        assert!(
            cookie.contains("HttpOnly") && cookie.contains("SameSite") && !cookie.contains(&api.token[9..])
        );
    }

    let token = world.run("token create ann --role auditor").json()["token"].take();
    let browser = Browser::signed_in(&api, text(&token));
    let session = browser.cookie.split_once('=').unwrap().1;
    api.with_token(session).send("GET /v1/avatars/42").is(401);
    let prolonged = Browser { cookie: browser.cookie.replacen('.', ".1", 1), api: api.clone() };
    prolonged.call("GET /console").send().is(303);

    browser.page("/console");
    world.run("token revoke ann").exits(0);
    eventually("the session ends", || browser.call("GET /console").send().status == 303);
}

#[test]
fn the_overview_is_not_calm_while_nothing_cleans_up() {
    let world = World::local();
    let [_, _] = world.uploads_long_ago("42");
    let (_server, api) = world.api("");
    let browser = Browser::signed_in(&api, &api.token);
    assert!(browser.page("/console").contains("<code>blobtend sweep</code> is scheduled"));
    world.run("sweep").exits(0);
    assert!(browser.page("/console").contains("All is well"));
}

#[test]
fn a_pasted_link_leads_to_its_key_and_gets_into_no_url() {
    let world = World::local();
    let (_server, api) = world.api("");
    let pointer = api.upload("42");
    let search = Browser::signed_in(&api, &api.token).call("POST /console/search");
    let answer = search.body(format!("q={}", in_url(text(&pointer["url"])))).send();
    let page = percent_encoding::percent_decode_str(answer.is(303).header("location").unwrap());
    assert_eq!(page.decode_utf8_lossy(), format!("/console/key?name={}", text(&pointer["key"])));
}

#[test]
fn only_an_admins_own_page_can_retry() {
    let world = World::local();
    history_with_a_failure(&world, "42");
    let (_server, api) = world.api("");
    let [admin, auditor] = ["admin", "auditor"].map(|role| Browser::signed_in(&api, &world.token(role)));
    let retry = |browser: &Browser, form_key: &str| {
        browser.call("POST /console/queue/retry").body(format!("form_key={form_key}"))
    };

    assert!(!auditor.page("/console/queue").contains("Retry"));
    for refused in [
        retry(&auditor, &auditor.form_key()),
        retry(&admin, &auditor.form_key()),
        retry(&admin, ""),
        retry(&admin, &admin.form_key()).header("sec-fetch-site", "same-site"),
        retry(&admin, &admin.form_key()).header("origin", "http://elsewhere.example"),
        api.without_token("POST /console/sign-in")
            .header("origin", "null")
            .body(format!("token={}", api.token)),
    ] {
        refused.send().is(403);
    }
    admin.call("GET /console/queue/retry").send().is(405);
    world.run("queue list").with(json!([{ "parked": true }]));

    retry(&admin, &admin.form_key()).header("origin", format!("http://{}", api.address)).send().is(303);
    world.run("queue list").with(json!([{ "parked": false }]));
}

#[test]
#[ignore = "needs PostgreSQL, MinIO and Chromium"]
fn the_flows_work_in_chromium() {
    let world = World::new(Engine::Postgres, Backend::Minio);
    let [removed, ..] = history_with_a_failure(&world, "42");
    world.upload("42");
    world.upload("420");
    let (_server, api) = world.api("");
    let (python, chromium, root) = (tool("python3"), tool("chromium"), env!("CARGO_MANIFEST_DIR"));
    let script = format!(
        "PATH=/usr/bin:/bin {} -B {root}/tests/outside/console.py {} http://{} {} {removed}",
        python.display(),
        chromium.display(),
        api.address,
        api.token
    );
    world.shell(&script).exits(0);
    world.run("queue list").with(json!([{ "parked": false }]));
}

#[test]
fn a_token_that_is_pasted_into_the_search_gets_into_no_url() {
    let world = World::local();
    let (_server, api) = world.api("");

    let search = Browser::signed_in(&api, &api.token).call("POST /console/search");

    search.body(format!("q={}", api.token)).send().is(200).says("None has had an image");
}

#[test]
fn an_image_that_the_store_has_lost_is_not_the_visitors_fault() {
    let world = World::local();
    let (_server, api) = world.api("");
    world.store.remove(&world.upload("42"));

    Browser::signed_in(&api, &api.token).call("GET /console/image?owner=42").send().is(502);
}
