//! Markdown's fenced blocks, as models write them.

pub(crate) struct Block {
    /// In lower case, and empty if it has none.
    pub language: String,
    pub code: String,
}

struct Fence<'a> {
    /// Text ahead of it on its line.
    before: &'a str,
    width: usize,
    language: &'a str,
}

impl<'a> Fence<'a> {
    fn on(line: &'a str) -> Option<Self> {
        let at =
            line.find("```").or_else(|| line.trim_start().starts_with("~~~").then(|| line.find('~'))?)?;
        let (before, fence) = line.split_at(at);
        let info = fence.trim_start_matches(['`', '~']);
        let language = info.split_whitespace().next().unwrap_or_default();
        let is_tag =
            info.trim_end().chars().all(|letter| letter.is_ascii_alphanumeric() || "+#-".contains(letter));
        let is_fence = if before.trim().is_empty() { !info.contains("```") } else { is_tag };
        is_fence.then_some(Self { before, width: fence.len() - info.len(), language })
    }

    fn indent(&self) -> usize {
        if self.before.trim().is_empty() { self.before.len() } else { 0 }
    }
}

/// In order. An unclosed fence runs to the end, and a lone closing one ends a block that began at the start.
pub(crate) fn blocks(text: &str) -> Vec<Block> {
    let fences: Vec<Fence> = text.lines().filter_map(Fence::on).collect();
    let is_bare = |index: usize| fences.get(index).is_some_and(|fence| fence.language.is_empty());
    let may_start_inside = is_bare(0) && (fences.len() % 2 == 1 || !is_bare(1));
    let (mut blocks, mut code, mut open) = (Vec::new(), String::new(), None::<Fence>);
    let mut is_first = true;
    for line in text.lines() {
        // One that is indented further, or narrower, is part of the code.
        let is_own = |fence: &Fence| {
            open.as_ref().is_none_or(|open| fence.indent() < open.indent() + 4 && fence.width >= open.width)
        };
        let Some(fence) = Fence::on(line).filter(is_own) else {
            let indent = open.as_ref().map_or(0, Fence::indent);
            code.extend([&line[line.bytes().take(indent).take_while(|&byte| byte == b' ').count()..], "\n"]);
            continue;
        };
        code += fence.before;
        let (code, closed) = (std::mem::take(&mut code), open.take());
        if closed.is_some() || is_first && may_start_inside {
            let language = closed.as_ref().map_or("", |fence| fence.language).to_lowercase();
            blocks.push(Block { language, code });
        }
        open = (closed.is_none() || !fence.language.is_empty()).then_some(fence);
        is_first = false;
    }
    blocks.extend(open.map(|fence| Block { language: fence.language.to_lowercase(), code }));
    blocks.retain(|block| !block.code.trim().is_empty());
    blocks
}

/// The blocks' code, or the whole text where it has no fence.
pub(crate) fn candidates(text: &str) -> Vec<String> {
    let codes: Vec<String> = blocks(text).into_iter().map(|block| block.code).collect();
    if codes.is_empty() { vec![text.to_owned()] } else { codes }
}
