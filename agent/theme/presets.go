package theme

// Presets are ready-made themes, by name. Their text meets WCAG AA contrast on each background.
var Presets = map[string]Theme{
	"harbor": {
		Name:  "Harbor",
		Light: newPalette("#f2f5f9", "#ffffff", "#ffffff", "#dfe5ee", "#c2ccda", "#16202e", "#56657a", "#1d5fb8", "#1d5fb8"),
		Dark:  newPalette("#0b111a", "#111a26", "#182333", "#233145", "#364861", "#e6edf6", "#94a5bc", "#7db5ff", "#2a6ac4"),
	},
	"paper": {
		Name: "Paper", Radius: new(3), Font: "Charter, Georgia, serif",
		Light: newPalette("#f5efe4", "#fdfaf3", "#fffdf8", "#e6dcc9", "#cfc1a7", "#2b2318", "#6b5e4a", "#9c4318", "#9c4318"),
		Dark:  newPalette("#15110d", "#1d1813", "#26201a", "#362d23", "#4e4233", "#f0e7d8", "#ad9f89", "#eda36f", "#a9501f"),
	},
	"heather": {
		Name: "Heather", Radius: new(10),
		Light: newPalette("#f6f4fa", "#ffffff", "#ffffff", "#e6e1f0", "#cdc5de", "#211b2e", "#655c78", "#6a3fc0", "#6a3fc0"),
		Dark:  newPalette("#100d17", "#181421", "#201b2c", "#2e273e", "#453b5b", "#ece8f5", "#a49bb8", "#bda2fa", "#7550cc"),
	},
	"contrast": {
		Name: "High contrast", Radius: new(2),
		Light: newPalette("#ffffff", "#ffffff", "#ffffff", "#8a8a8a", "#444444", "#000000", "#383838", "#003ea8", "#003ea8"),
		Dark:  newPalette("#000000", "#000000", "#111111", "#707070", "#b0b0b0", "#ffffff", "#d4d4d4", "#9cc7ff", "#1553bd"),
	},
}

func newPalette(ground, surface, raised, line, lineStrong, text, muted, accent, accentFill string) Palette {
	return Palette{
		"ground": ground, "surface": surface, "raised": raised, "line": line, "line-strong": lineStrong,
		"text": text, "muted": muted, "accent": accent, "accent-fill": accentFill, "on-fill": "#ffffff",
	}
}
