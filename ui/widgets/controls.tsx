// Buttons, switches, fields and menus.

import type { ComponentChildren, Ref } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { copyText } from '../base/clipboard';
import { usePlace } from '../base/place';
import { useTheme } from '../base/theme';
import { Icon } from './icon';

interface ChoiceProps<T extends string> {
  label: string;
  /** Each value with its caption. */
  options: readonly (readonly [T, string])[];
  value: T;
  onChange: (value: T) => void;
}

export function Segments<T extends string>({ label, options, value, onChange }: ChoiceProps<T>) {
  return (
    <div class="segments" role="group" aria-label={label}>
      {options.map(([option, caption]) => (
        <button key={option} aria-pressed={option === value} onClick={() => onChange(option)}>
          {caption}
        </button>
      ))}
    </div>
  );
}

export function Select<T extends string>({ label, options, value, onChange }: ChoiceProps<T>) {
  return (
    <label class="select">
      <span>{label}</span>
      <select
        aria-label={label}
        value={value}
        onChange={(event) => onChange(event.currentTarget.value as T)}
      >
        {options.map(([option, caption]) => (
          <option key={option} value={option}>
            {caption}
          </option>
        ))}
      </select>
    </label>
  );
}

interface CheckProps {
  checked: boolean;
  onChange: (checked: boolean) => void;
  children: ComponentChildren;
}

export function Check({ checked, onChange, children }: CheckProps) {
  return (
    <label class="check">
      <input type="checkbox" checked={checked} onChange={() => onChange(!checked)} />
      {children}
    </label>
  );
}

interface FieldProps {
  label: string;
  placeholder: string;
  value: string;
  onChange: (value: string) => void;
  /** Report each key, and not only Enter or leaving the field. */
  live?: boolean;
  inputRef?: Ref<HTMLInputElement>;
}

export function SearchField({ label, placeholder, value, onChange, live, inputRef }: FieldProps) {
  // A live page renders while the user types, which must not put the old value back.
  const [draft, setDraft] = useState(value);
  useLayoutEffect(() => setDraft(value), [value]);
  return (
    <input
      type="search"
      ref={inputRef}
      aria-label={label}
      placeholder={placeholder}
      spellcheck={false}
      value={draft}
      onInput={({ currentTarget }) => {
        setDraft(currentTarget.value);
        if (live || !currentTarget.value) onChange(currentTarget.value);
      }}
      onChange={({ currentTarget }) => onChange(currentTarget.value)}
    />
  );
}

export function CopyButton({ label, text }: { label: string; text: () => string }) {
  const [copied, setCopied] = useState(false);
  const copy = () => {
    copyText(text());
    setCopied(true);
    setTimeout(() => setCopied(false), 1500);
  };
  return <button onClick={copy}>{copied ? 'Copied' : label}</button>;
}

const MARGIN_PX = 8;

/** A popover hangs from its button's right edge, which may be near the screen's left. */
function keepOnScreen(popover?: HTMLElement | null): void {
  const left = popover?.getBoundingClientRect().left ?? MARGIN_PX;
  if (!popover || left >= MARGIN_PX) return;
  popover.style.right = 'auto';
  popover.style.left = `${MARGIN_PX - (popover.offsetParent?.getBoundingClientRect().left ?? 0)}px`;
}

/** Closes on Escape, on a click outside, and on a click on a link or a `closes` button inside. */
export function Menu({
  label,
  quiet,
  children,
}: {
  label: ComponentChildren;
  quiet?: boolean;
  children: ComponentChildren;
}) {
  const [open, setOpen] = useState(false);
  const box = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (!open) return;
    keepOnScreen(box.current?.querySelector('.popover'));
    const onClick = (event: MouseEvent) => {
      const inside = box.current && event.composedPath().includes(box.current);
      if (!inside || (event.target as Element).closest('a, .closes')) setOpen(false);
    };
    const onKey = (event: KeyboardEvent) => event.key === 'Escape' && setOpen(false);
    addEventListener('click', onClick);
    addEventListener('keydown', onKey);
    return () => {
      removeEventListener('click', onClick);
      removeEventListener('keydown', onKey);
    };
  }, [open]);
  return (
    <div class="menu" ref={box}>
      <button class={quiet ? 'quiet' : ''} aria-expanded={open} onClick={() => setOpen(!open)}>
        {label}
        <Icon name="down" />
      </button>
      {open && <div class="popover">{children}</div>}
    </div>
  );
}

export function ThemeButton() {
  const place = usePlace();
  const next = useTheme().dark ? 'light' : 'dark';
  const label = `Switch to the ${next} theme`;
  return (
    <button
      class="quiet"
      aria-label={label}
      title={label}
      onClick={() => place.update({ theme: next })}
    >
      <Icon name={next} />
    </button>
  );
}

export function Swatch({ color }: { color: string }) {
  return <i class="swatch" style={{ background: color }} />;
}

export function Key({ entries }: { entries: readonly { label: string; color: string }[] }) {
  return (
    <div class="key">
      {entries.map(({ label, color }, index) => (
        <span key={index}>
          <Swatch color={color} />
          {label}
        </span>
      ))}
    </div>
  );
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = title;
  }, [title]);
}
