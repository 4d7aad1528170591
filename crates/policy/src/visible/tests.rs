use super::*;

#[test]
fn what_gitlab_does_not_show_is_taken_out() {
    for text in [
        "a <!-- HIDDEN --> z",
        "a\r\n\r\n<!--\r\n\r\nHIDDEN\r\n```\r\n-->\r\n\r\nz",
        "a z\n\n<div>\n<!--\n\nHIDDEN\n\n`HIDDEN`",
        "a <?HIDDEN?> <!HIDDEN> <![CDATA[ > HIDDEN]]> z",
        "a <script>`HIDDEN`</script> <svg><text>HIDDEN</text></svg> z",
        "a <b title=\"> HIDDEN\">z</b> <img alt='HIDDEN' src=x.png> <HIDDEN words>",
        "a <one><two><three><HIDDEN> z",
        "[a](https://x.example \"HIDDEN\") [z](<HIDDEN words>) [](HIDDEN) [\u{200b}](HIDDEN)",
        "a ![HIDDEN](x.png 'HIDDEN') [![HIDDEN](y.png)](https://x.example 'HIDDEN') z",
        "[a][HIDDEN] z\n\n[HIDDEN]: https://x.example\n  \"HIDDEN\"",
        "a\n\n[//]: # (HIDDEN)\n[//]: # (HIDDEN too)\n\n> [x]: HIDDEN\n\n- [y]: HIDDEN\n- z",
        "a z\n\n[^unused]: HIDDEN",
        "```sh HIDDEN\na z\n```",
        "| a |\n|---|\n| z | HIDDEN |\n",
        "```mermaid\n%% HIDDEN\na --> z\n```\n$\\phantom{HIDDEN}$",
        "[a](https://x.example HIDDEN \"HIDDEN\") ![HIDDEN](x y.png) ![](x.png){width=1 HIDDEN} z",
        "a $x % HIDDEN$\n\n$$\nx % HIDDEN\n$$\n\n```math\nz % HIDDEN\n```",
        "a <a href=\"HIDDEN\"> </a> [&#8203;](HIDDEN) <template>HIDDEN</template> z",
        "a z[^1]\n\n[^1]: one\n\n[^1]: HIDDEN",
        "a\n\n>>>\n[x]: HIDDEN\n>>>\nz",
        "a\n\n>>>\n[x]: y 'HIDDEN\nHIDDEN'\n>>>\nz",
        "```\u{a0}sh HIDDEN\na z\n```",
        "a\n\n>>>\n```\n>>>\n<!-- HIDDEN -->\n```\nz",
    ] {
        let shown = description(text);
        assert!(!shown.contains("HIDDEN") && shown.contains('a') && shown.contains('z'), "{text:?} gives {shown:?}");
    }
    let tags: String = "hidden".chars().filter_map(|c| char::from_u32(0xe0000 + u32::from(c))).collect();
    assert_eq!(description(&format!("a{tags}\u{200b}\u{202e}\u{fe01}\u{1b}&#xE0041;&#8203; `z{tags}`")), "a `z`");
    assert_eq!(line(&format!("a{tags} <b>")), "a <b>");
}

#[test]
fn what_it_shows_stays_as_it_was_written() {
    for text in [
        "# Steps\r\n\r\n1. Open [the *page*](https://x.example/a?b=c#d) or <https://x.example>\r\n- [ ] a < b > c",
        "```html\n<!-- a comment -->\n<p title=\"x\">[a]: b</p>\n```\n\n    <!-- too -->\n\nand `<!-- this -->`",
        "<details><summary>Log</summary>\n\nVec<String>, Option<T> and <name>\n\n</details>",
        "| a | b |\n|---|---|\n| c | [d](e) |\n\nSee[^1] ![](/uploads/a/b.png)\n\n[^1]: a note\n",
        "The <title> is wrong, as is <template>. `^a$` misses `<!-- this`. It costs $5, or 10% of $50.",
        "👩\u{200d}💻 ❤\u{fe0f} می\u{200c}خواهم &amp; &#65; 100%% 'quoted'",
    ] {
        assert_eq!(description(text), text);
    }
    assert_eq!(description("See [it][1].\n\n[1]: https://x.example").trim_end(), "See [it](https://x.example).");
    assert_eq!(description("A <script> tag, and more."), format!("A {CUT}"));
    assert_eq!(comment("Use <div class=\"a\"> or <script><!-- b -->"), "Use <div class=\"a\"> or <script>");
}

#[test]
fn no_text_makes_it_panic() {
    let pieces = "``` ~~~ math é \u{a0} \u{3000} \t \n \n\n \r\n > >>> - | --- [ ] ]( ) ![ ]: [^a] { } $ $$ % \\ ` \
                  <!-- --> <a href= </a> <script < \" &#8203; a";
    let pieces: Vec<_> = pieces.split(' ').chain([" ", "    "]).collect();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let text: String = (0..random.usize(..24)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        assert!(std::panic::catch_unwind(|| (description(&text), comment(&text))).is_ok(), "{text:?}");
    }
}
