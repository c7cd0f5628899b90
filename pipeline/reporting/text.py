"""Metrics, tables and certificates as plain text."""

import textwrap
from collections.abc import Sequence
from fractions import Fraction
from math import floor

from pipeline.evaluation.certify.certificate import SEATS, Certificate, Loss
from pipeline.evaluation.metrics import Metrics
from pipeline.game.boards import has_line
from pipeline.game.drawing import text_rows
from pipeline.game.notation import mover_view, replay

Table = tuple[list[str], list[list[str]]]  # the header, and the rows

PAGE_WIDTH = 96
NO_FRACTIONS = ("regret", "exploitability")  # they run from 0 to 2


def percent(p: float | None) -> str:
    """Near 100% it adds digits and rounds down, so that only exactly 1 reads 100%."""
    if p is None:
        return "-"
    if 0.9995 < p < 1:
        return f"{floor(p * 1e6) / 1e4:.4f}%"
    return f"{p:.2%}"


def chance(p: float) -> str:
    """A percentage, unless that would hide how small it is."""
    return f"{p:.1e}" if 0 < p < 1e-4 else percent(p)


def exact_chance(p: Fraction | float) -> str:
    is_short = isinstance(p, Fraction) and p.denominator > 1 and len(str(p)) < 16
    return f"{p} = {percent(float(p))}" if is_short else percent(float(p))


def counted(count: int, noun: str) -> str:
    plural = f"{noun}es" if noun.endswith("s") else f"{noun}s"
    return f"{count:,} {noun if count == 1 else plural}"


def abridged(names: Sequence[str], most: int = 5) -> str:
    more = [f"{len(names) - most:,} more"] if len(names) > most else []
    return listed([*names[:most], *more])


def wrapped(text: str) -> str:
    return textwrap.fill(text, PAGE_WIDTH, break_on_hyphens=False)


def listed(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}" if words[1:] else "".join(words)


def format_metric(metrics: Metrics | None, name: str) -> str:
    """A count, a number or a percentage, with its interval if it comes from a sample."""
    value = (metrics or {}).get(name)
    if isinstance(value, int):
        return f"{value:,}"
    interval = (metrics or {}).get(f"{name}_interval")
    if name == "expected_mistakes" and value is not None:
        return f"{value:,.1f}"
    if name.endswith(NO_FRACTIONS) and value is not None:
        return f"{value:.3g}" + (f" ({interval[0]:.3g} to {interval[1]:.3g})" if interval else "")
    return percent(value) + (f" ({interval[0]:.2%} to {interval[1]:.2%})" if interval else "")


def table(header: Sequence[str], rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """Aligned columns; the first `left` are text and the rest numbers."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if index < left else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in (header, *rows)
    )


def verdict(certificate: Certificate | None, line: Sequence[int] | None = None) -> str:
    """By `line`, if that is shown in place of the shortest one."""
    if certificate is None:
        return "not available"
    if line := line or certificate.losing_line:
        is_lost = ends_in_a_loss(certificate, line)
        return f"loses in {len(line)} moves" if is_lost else "draws a won game"
    return "unbeatable" if certificate.unbeatable else "no loss found (not a proof)"


CERTIFICATE_COLUMNS = ("game", "optimal", "mistakes", "of positions", "certificate")


def certificate_row(found: Certificate) -> list[str]:
    positions = f"{found.positions:,}{' sampled' * found.sampled_positions}"
    optimal = format_metric(found.as_json(), "optimal")
    return [found.game, optimal, f"{found.mistakes:,}", positions, verdict(found)]


def _frames(certificate: Certificate, moves: Sequence[int]) -> list[str]:
    return replay(certificate.rules, moves, certificate.start, certificate.to_move)


def ends_in_a_loss(certificate: Certificate, moves: Sequence[int]) -> bool:
    """False for a losing line that ends in a draw, in a game whose value is a win."""
    game, last = certificate.rules, _frames(certificate, moves)[-1]
    return any(has_line(game, mover_view(last), side)[0] for side in (1, -1))


def _response_sentences(certificate: Certificate) -> list[str]:
    if certificate.budget or certificate.start or certificate.from_games:
        return []
    if certificate.failure_chance is None or certificate.exploitability is None:
        too_long = "The best opponent's chances need a longer walk, which --exhaustive allows."
        return [too_long] if certificate.sampled_positions and not certificate.uses_chance else []
    if not any(certificate.failure_chance.values()):
        return ["But even the best opponent has a chance of that below 1e-300."]
    first, second = map(chance, certificate.failure_chance.values())
    result = {
        0: f"loses {first} of its games moving first, and {second} moving second",
        1: f"fails to win {first} of its games moving first",
        -1: f"fails to win {second} of its games moving second",
    }[certificate.value]
    exploitability = f"its exploitability is {certificate.exploitability:.3g}"
    return [f"Against an opponent that knows how it plays, it {result}; {exploitability}."]


def consequence(loss: Loss) -> str:
    """What the line's decisive move did."""
    return "lost" if loss.losing_move_value < 0 else "gave up the win"


def _loss_sentence(certificate: Certificate, loss: Loss) -> str:
    game, moves = certificate.rules, " ".join(map(str, loss.line))
    who = f"As {'X' if loss.seat == 'first' else 'O'}, moving {loss.seat}"
    if certificate.start:
        who = f"As {certificate.to_move}, from that position"
    is_lost = ends_in_a_loss(certificate, loss.line)
    opening, outcome = ("Beatable", "loses") if is_lost else ("Held to a draw", "only draws")
    place = f"{'in' if game.gravity else 'on'} {game.move_word} {loss.line[loss.losing_move - 1]}"
    likely = f" It plays its side of that game with a chance of {chance(loss.chance or 0)}."
    return (
        f"{opening}. {who}, it {outcome} the game {moves}, although best play "
        f"{'wins' if certificate.value else 'draws'}. The move that {consequence(loss)} is move "
        f"{loss.losing_move}, {place}.{likely if loss.chance is not None else ''}"
    )


def _proof_sentence(certificate: Certificate, walked: str) -> str:
    claim = "gets at least the game's value in both seats"
    if certificate.start:
        claim = f"{'wins' if certificate.value else 'never loses'} from that position"
    elif certificate.value:
        claim = f"wins every game in which it moves {SEATS[certificate.value < 0]}"
    text = f"Unbeatable: it {claim}, against every reply and through every tied move"
    least, is_searched = certificate.smallest_lead, certificate.from_games or certificate.start
    margin = f" The smallest margin of its move is {least:.2g}." if least and is_searched else ""
    return f"{text} ({walked} walked).{margin}"


def explain(certificate: Certificate) -> list[str]:
    """What was checked and what it shows, in sentences."""
    mistakes = counted(certificate.mistakes, "mistake")
    made = f"It makes {mistakes} in {certificate.positions:,} positions"
    if certificate.optimal_interval:
        low, high = certificate.optimal_interval
        among = "those in games of mixed skill" if certificate.from_games else "all positions"
        among = "those drawn from what can follow" if certificate.start else among
        made += f" (sampled; optimal in {low:.2%} to {high:.2%} of {among})."
    else:
        made += " (all that can follow)." if certificate.start else " (exhaustive)."
        if certificate.expected_mistakes < certificate.mistakes - 0.5:
            made += f" Asked once in each, it can expect {certificate.expected_mistakes:,.1f}."
    walked = counted(certificate.walked, "position")
    if loss := certificate.shown_loss:
        result = " ".join([_loss_sentence(certificate, loss), *_response_sentences(certificate)])
    elif certificate.unbeatable:
        result = _proof_sentence(certificate, walked)
    elif certificate.budget:
        result = (
            f"No game that beats it was found in {walked}. This is no proof; `ttt certify` with a "
            "larger --budget searches further, and with --prove to the end."
        )
    else:
        result = f"No losing line was met against any reply ({walked} walked). This is no proof."
    if certificate.stored:
        result += f" This is a stored result for these weights; `{certificate.stored}` repeats it."
    if certificate.resumed:
        result += " The walk was resumed, after a sample of its stored moves was asked again."
    sentences = [result, made]
    if certificate.budget and certificate.value and not certificate.start:
        sentences += ["Only the seat that wins by force was searched: anyone can lose the other."]
    if certificate.unbeatable and certificate.mistakes:
        sentences.append(
            "They lie in positions that its own play never reaches, or only give up more than the "
            "game's value, such as a win after the opponent's blunder."
        )
    if certificate.uses_chance:
        sentences.append(
            "This player uses chance, or answers differently when asked again. It was asked once "
            "in each position, so these metrics are a sample of its answers."
        )
    if certificate.assumptions:
        sentences += ["What this rests on:", *certificate.assumptions]
    return sentences


def draw_line(certificate: Certificate, loss: Loss) -> str:
    """A game's boards side by side, one per move."""
    game, marks = certificate.rules, "OX" if certificate.to_move == "O" else "XO"
    frames = [
        [f"{marks[turn % 2]} {loss.line[turn]}", *text_rows(game, board)]
        for turn, board in enumerate(_frames(certificate, loss.line))
    ]
    frames[loss.losing_move - 1][0] += f" {consequence(loss)}"
    width = max(max(map(len, frames[0][1:])) + 4, 10, *(len(frame[0]) + 2 for frame in frames))
    across = max(PAGE_WIDTH // width, 1)
    bands = (zip(*frames[i : i + across], strict=True) for i in range(0, len(frames), across))
    return "\n\n".join(
        "\n".join("".join(part.ljust(width) for part in row).rstrip() for row in band)
        for band in bands
    )


def certificate_text(certificate: Certificate) -> str:
    text = "\n".join(explain(certificate))
    if loss := certificate.shown_loss:
        text += "\n\n" + draw_line(certificate, loss)
    return text
