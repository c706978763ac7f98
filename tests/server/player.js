// Plays a participant's page to the end through its own controls, and notes in `window.played` what
// it did and when. Pages of one browser tell each other the target, so that most answers are right.
async ({ seed, pause, marks }) => {
  const $ = (selector) => document.querySelector(selector);
  const usable = (selector) => [...document.querySelectorAll(selector)].filter((node) => node.offsetParent && !node.disabled && getComputedStyle(node).visibility === "visible");
  const random = () => (seed = (seed * 48271 + 11) % 2147483647) / 2147483647;
  const rest = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  const face = (button) => button.firstChild.getAttribute("src") ?? button.textContent;
  const channel = new BroadcastChannel("targets");
  const targets = new Map();
  const played = (window.played = []);
  const done = (type, round) => played.filter((one) => one.type === type && one.round === round).length;
  channel.onmessage = ({ data }) => targets.set(data.sender, data.target);

  function stroke() {
    const [canvas, box] = [$("#canvas"), $("#canvas").getBoundingClientRect()];
    const points = [0, 1, 2].map((n) => [10 + 100 * n + Math.round(random() * 80), 10 + Math.round(random() * 280)]);
    [...points, points[2]].forEach(([x, y], n) => {
      const place = { clientX: box.left + (x / 300) * box.width, clientY: box.top + (y / 300) * box.height };
      canvas.dispatchEvent(new PointerEvent(["pointerdown", "pointermove", "pointermove", "pointerup"][n], { ...place, pointerType: "mouse" }));
    });
    return points;
  }

  function say() {
    const text = ($("#draft").value = `${"very ".repeat(3 * random())}odd <b>${Math.round(random() * 1e9)}`);
    $("#draft").dispatchEvent(new Event("input"));
    $("#send").click();
    return text;
  }

  function playTrial() {
    const round = $("#round").textContent;
    const note = (type, act) => played.push({ type, round, time: (performance.timeOrigin + performance.now()) / 1000, what: act() });
    const [target, choices, players] = [usable("#objects:has(.target)").length && $(".object.target"), usable(".object"), $("#partner").textContent];
    if (target) channel.postMessage({ sender: $("#role").textContent.match(/Player \d+/)?.[0] ?? "", target: face(target) });
    const isDue = done("mark", round) < marks;
    if (isDue && usable("#canvas.active").length) note("mark", stroke);
    else if (isDue && usable("#draft").length && (target || !done("mark", round))) note("mark", say);
    else if (choices.length) {
      const meant = [...targets].filter(([sender]) => players.includes(sender) || !players.includes("Player")).map(([, one]) => one);
      const choice = (random() < 0.8 && choices.find((button) => meant.includes(face(button)))) || choices[Math.floor(random() * choices.length)];
      note("answer", () => choice.click());
    } else usable("#submit, #next")[0]?.click();
  }

  $("#canvas").setPointerCapture = () => {}; // which only a real pointer can have
  while (!usable("[data-screen=end], [data-screen=closed]").length) {
    await rest(20 + pause * random());
    usable("#agree, #start")[0]?.click();
    if (usable("#trial").length) playTrial();
    if (usable("#survey").length) {
      usable("#survey label:first-child input").forEach((input) => input.click());
      usable("#survey textarea").forEach((box) => (box.value = "42"));
      $("#finish").click();
    }
  }
  window.isDone = true;
}
