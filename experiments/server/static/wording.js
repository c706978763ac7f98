// What the trial screen says, in every role and phase.

const list = (names) => new Intl.ListFormat("en").format(names);
const capital = (text) => text[0].toUpperCase() + text.slice(1);

export function describe(state, settings, { isSender, isOpen, hasBegun, typists, hasFailed }) {
  const { phase, me, sender, others, absent, target, choices, earned, canAnswer } = state;
  const [isText, isGroup] = [state.medium === "text", settings.players > 2];
  const who = (player) => (player === state.program ? "the program" : isGroup ? `Player ${player + 1}` : "your partner");
  const company = others.length > 1 ? "the others" : who(others[0]);
  const [verb, doing, noun] = isText ? ["describe", "writing", "description"] : ["draw", "drawing", "drawing"];
  const hasResult = earned !== undefined;
  const nRight = choices.filter((choice) => choice === target).length;
  const role = sender === null ? "" : isSender ? `You ${verb}` : "You guess";

  function result() {
    const pay = earned ? ` You earn ${settings.currency}${earned.toFixed(3)}.` : "";
    if (!hasResult) return others.length || !isSender ? "On to the next round." : `Your ${noun} is saved.`;
    if (choices.length > 1) return `${nRight} of ${choices.length} picked the target.${pay}`;
    if (nRight) return `Right!${pay}`;
    return isSender ? `${capital(company)} chose another object.` : "Not this time. The target is marked.";
  }

  function task() {
    if (isSender && !isOpen) return others.length ? `Waiting for ${company} to choose…` : "";
    const submit = state.needsSubmit ? " Then press Submit." : "";
    if (isSender) return `${capital(verb)} the target${others.length ? `, so that ${company} can pick it` : ""}.${submit}`;
    if (choices.length) return others.length > 1 ? "Waiting for the others to choose…" : "";
    if (canAnswer) return `Which object ${isText ? "is meant" : "does the drawing show"}? Pick it.`;
    if (!hasBegun) return `${capital(who(sender))} is about to ${isText ? "write" : "draw"}…`;
    return `${capital(who(sender))} is ${doing}${state.needsSubmit ? ". You can pick once they submit." : "…"}`;
  }

  function notice() {
    if (hasFailed) return "The pictures are not loading. We keep trying. If they never come, you get your completion code all the same.";
    if (phase !== "loading") return null;
    return [
      state.hasPartnerLeft && "A player has left, so some rounds are skipped.",
      state.isNewPartner && `You have a new partner: ${list(others.map(who))}.`,
      state.isAhead && "Please wait while they finish another game.",
      settings.rolesChange && `Next, ${role.toLowerCase()}.`,
    ].filter(Boolean).join("\n");
  }

  return {
    role: state.practice ? "Practice" : role + (isGroup && others.length ? ` (Player ${me + 1})` : ""),
    partner: (isGroup || settings.hasProgram) && others.length && !state.practice ? `${state.isNewPartner ? "New: " : "With "}${others.length > 2 ? `${others.length} others` : list(others.map(who))}` : "",
    round: state.practice ? role : `Round ${state.round} of ${state.rounds}`,
    score: settings.hasBonus && state.bonus !== null ? `Bonus ${settings.currency}${state.bonus}` : "",
    prompt: phase === "loading" ? "Get ready…" : phase === "feedback" ? result() : task(),
    verdict: !hasResult ? "" : nRight ? "right" : "wrong",
    notice: notice(),
    typing: typists.length ? `${capital(list(typists.map(who)))} ${typists.length > 1 ? "are" : "is"} typing…` : "",
    name: (player) => (player === me ? "You" : capital(who(player))),
    warning: absent.length && phase !== "feedback" ? `${capital(list(absent.map(who)))} lost the connection. Please wait…` : null,
  };
}
